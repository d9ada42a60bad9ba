#include "sim/openb.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>

#include "format/units.h"
#include "model/limits.h"

namespace muster::sim {
namespace {

constexpr std::array<std::string_view, 4> kNodeTitles{"sn", "cpu_milli", "memory_mib", "gpu"};

// Some pods ask for none, which no job can.
MilliCpus cpus_in(TraceRow& row) {
  return {
      std::max<std::int64_t>(row.needed("cpu_milli", row.count("cpu_milli", 0, limits::kNodeCpus.count)), 1)};
}

Bytes memory_in(TraceRow& row) {
  const std::int64_t most = limits::kSize.count / kMebibyte.count;
  return kMebibyte * std::max<std::int64_t>(row.needed("memory_mib", row.count("memory_mib", 0, most)), 1);
}

Result<NodeEntry> node_in(TraceRow& row) {
  NodeEntry entry{.names = {{row.text("sn")}}, .declared = {.cpus = cpus_in(row), .memory = memory_in(row)}};
  const Gpus gpus{row.needed("gpu", row.count("gpu", 0, GpuSet::kCapacity))};
  if (const std::optional<TraceRow::Problem>& problem = row.problem())
    return fail(ErrorCode::kInvalid, problem->error.message.empty() ? problem->why : problem->error.message,
                problem->error.hint);
  MUSTER_TRY(validate_name("node", row.text("sn")));
  if (gpus == Gpus{0}) return entry;
  MUSTER_TRY(validate_name("GPU model", row.text("model")));
  entry.declared.gpus = {.type = format::lower_case(row.text("model")), .count = gpus};
  return entry;
}

}  // namespace

TraceJob read_openb_pod(TraceRow& row) {
  TraceJob job{
      .name = row.text("name"), .nodes = 1, .cpus = cpus_in(row), .memory = memory_in(row), .is_pod = true};
  const std::int64_t cards = row.needed("num_gpu", row.count("num_gpu", 0, GpuSet::kCapacity));
  job.gpus = MilliGpus{row.needed("gpu_milli", row.count("gpu_milli", 0, kOneGpu.count))} * cards;
  if (cards > 1 && job.gpus != kOneGpu * cards) row.reject("a part of each of several GPUs");
  const std::string models = format::lower_case(row.text("gpu_spec"));
  for (const std::string_view model : format::split(models, '|')) {
    if (std::ranges::count(job.gpu_type, model) == 0) job.gpu_type.emplace_back(model);
  }
  job.is_timeless = !row.has("creation_time");
  if (job.is_timeless) return job;

  job.submit = row.needed("creation_time", row.duration("creation_time"));
  const Duration start = row.duration("scheduled_time").value_or(job.submit);
  job.runtime = row.needed("deletion_time", row.duration("deletion_time")) - start;
  if (job.runtime <= 0s) row.reject("no run time");
  return job;
}

std::optional<Result<Scenario>> read_openb_nodes(std::string_view bytes, const std::string& source) {
  // A scenario can be large, and seldom has that word.
  constexpr std::size_t kHead = 16384;
  if (!format::lower_case(format::saved_text(bytes.substr(0, kHead))).contains("milli")) return std::nullopt;
  const std::optional<format::Sheet> sheet =
      format::read_sheet(format::saved_text(bytes), [](const std::vector<std::string>& titles) {
        return std::ranges::all_of(
            kNodeTitles, [&](std::string_view title) { return std::ranges::count(titles, title) > 0; });
      });
  if (!sheet) return std::nullopt;
  if (sheet->rows.empty() || std::ssize(sheet->rows) > limits::kNodes)
    return fail(ErrorCode::kInvalid,
                fmt::format("{}: it must list from 1 to {} nodes", source, limits::kNodes));

  const Spelling spelling = Spelling::of(*sheet, std::span(kNodeTitles).subspan(1));
  Scenario scenario;
  std::set<std::string> names;
  for (const format::SheetRow& cells : sheet->rows) {
    TraceRow row(*sheet, spelling, cells);
    Result<NodeEntry> entry = node_in(row);
    if (entry && !names.insert(row.text("sn")).second)
      entry = fail(ErrorCode::kInvalid, fmt::format("node {} is listed twice", row.text("sn")));
    if (!entry)
      return fail(ErrorCode::kInvalid, fmt::format("{}:{}: {}", source, cells.line, entry.error().message),
                  entry.error().hint);
    scenario.config.nodes.push_back(std::move(*entry));
  }
  return scenario;
}

}  // namespace muster::sim
