#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "format/units.h"
#include "model/limits.h"
#include "model/text.h"
#include "sim/openb.h"
#include "sim/trace_formats.h"
#include "sim/trace_row.h"

namespace muster::sim {
namespace {

using Titles = std::vector<std::string_view>;

struct Format {
  std::string_view name;
  std::vector<Titles> needs;  // One title of each.
  Titles numeric;             // Those of numbers and dates.
  TraceJob (*read)(TraceRow& row);
};

std::vector<std::string> given(std::initializer_list<std::string> names) {
  std::vector<std::string> kept;
  std::ranges::copy_if(names, std::back_inserter(kept),
                       [](const std::string& name) { return !name.empty(); });
  return kept;
}

MilliGpus gpus_in(TraceRow& row, std::string_view title) {
  return kOneGpu * row.needed(title, row.count(title, 0, limits::kJobGpus.count));
}

std::optional<int> nodes_in(TraceRow& row, std::string_view title) {
  const std::optional<std::int64_t> nodes = row.count(title, 0, limits::kNodes);
  return nodes > 0 ? std::optional(static_cast<int>(*nodes)) : std::nullopt;
}

TraceJob read_philly(TraceRow& row) {
  return {.name = "job",
          .user = row.text("cluster"),
          .queues = given({row.text("cluster")}),
          .submit = row.needed("timestamp", row.moment("timestamp", std::nullopt)),
          .runtime = row.needed("duration", row.duration("duration")),
          .gpus = gpus_in(row, "num_gpus")};
}

// Its walltime_limit_s is a copy of the true duration, which the scheduler must not be told.
TraceJob read_helios(TraceRow& row) {
  return {.name = "job" + row.text("job_id"),
          .user = row.text("user"),
          .queues = given({row.text("tenant")}),
          .submit = row.needed("submit_time", row.moment("submit_time", 1e-6)),
          .runtime = row.needed("duration_s", row.duration("duration_s")),
          .gpus = gpus_in(row, "num_chips"),
          .gpu_type = given({format::lower_case(row.text("chip_type"))}),
          .nodes = nodes_in(row, "num_nodes")};
}

TraceJob read_plain(TraceRow& row) {
  TraceJob job{
      .name = row.text("name"),
      .user = row.text("user"),
      .queues = given({row.text("queue")}),
      .submit = row.needed("submit", row.moment("submit", 1)),
      .runtime = row.needed("runtime", row.duration("runtime")),
      .time = row.duration("time"),
      .checkpoint = row.duration("checkpoint"),
      .gpus = {std::llround(row.number("gpus", 0, static_cast<double>(limits::kJobGpus.count)).value_or(0) *
                            1000)},
      .gpu_type = given({format::lower_case(row.text("gpu_type"))}),
      .nodes = nodes_in(row, "nodes"),
      .memory = row.size("memory"),
      .priority = static_cast<int>(row.count("priority", -limits::kPriority, limits::kPriority).value_or(0))};
  if (const std::optional<double> cpus = row.number("cpus", 0.001, 1e9))
    job.cpus = MilliCpus{std::llround(*cpus * 1000)};
  if (job.gpus > kOneGpu && is_fraction(job.gpus))
    row.reject("gpus that are neither whole nor a part of one");
  if (row.text("gpus").empty() && !job.cpus) row.reject("neither gpus nor cpus");
  return job;
}

// billing=8,cpu=8,gres/gpu:a100=4,gres/gpu=4,mem=32G,node=1
void read_tres(TraceRow& row, std::string_view title, TraceJob& job) {
  const std::string tres = format::lower_case(row.text(title));
  for (const std::string_view entry : format::split(tres, ',')) {
    const std::string_view key = entry.substr(0, entry.find('='));
    const std::string_view value = entry.substr(std::min(key.size() + 1, entry.size()));
    const bool is_gpus = key == "gres/gpu" || key.starts_with("gres/gpu:");
    if (key == "mem")
      job.memory =
          format::parse_size(value).value_or(format::parse_size(fmt::format("{}M", value)).value_or(Bytes{}));
    if (!is_gpus && key != "cpu" && key != "node") continue;
    const Result<std::int64_t> count =
        format::parse_integer(value, 0, key == "node" ? limits::kNodes : 100'000'000);
    if (!count) row.reject(fmt::format("unreadable {}", title), count.error());
    if (key == "cpu") job.cpus = kOneCpu * std::max<std::int64_t>(count.value_or(1), 1);
    if (key == "node") job.nodes = static_cast<int>(count.value_or(1));
    if (is_gpus) job.gpus = std::max(job.gpus, kOneGpu * std::min(count.value_or(0), limits::kJobGpus.count));
    if (key.starts_with("gres/gpu:")) job.gpu_type = {std::string(key.substr(key.find(':') + 1))};
  }
  if (job.memory == Bytes{}) job.memory.reset();
  // Slurm names the nodes last, so a file that was cut short may have lost the GPUs too.
  if (title == "alloctres" && !tres.empty() && !tres.contains("node=")) row.reject("alloctres cut short");
}

bool is_no_time(const std::string& cell) {
  const std::string word = format::lower_case(cell);
  return word == "unknown" || word == "none" || word == "unlimited" || word == "partition_limit" ||
         word == "invalid";
}

TraceJob read_sacct(TraceRow& row) {
  const auto moment = [&](std::string_view title) {
    return is_no_time(row.text(title)) ? std::nullopt : row.moment(title, std::nullopt);
  };
  if (row.text(row.first_given({"jobid", "jobidraw"})).contains('.')) row.reject("a step of a job");
  TraceJob job{.name = row.text("jobname"),
               .user = row.text("user"),
               .queues = given({row.text("account"), row.text("partition")}),
               .submit = row.needed("submit", moment("submit")),
               .nodes = nodes_in(row, row.first_given({"nnodes", "allocnodes"}))};
  // It may have been held, or have waited for another, and was not in line before.
  job.submit = std::max(job.submit, moment("eligible").value_or(job.submit));
  const std::optional<Duration> start = moment("start");
  const std::optional<Duration> end = moment("end");
  if (start) job.wait = std::max<Duration>(*start - job.submit, 0s);
  const std::optional<Duration> elapsed = row.duration(row.first_given({"elapsedraw", "elapsed"}));
  job.runtime = elapsed.value_or(start && end ? *end - *start : 0s);
  if (job.runtime <= 0s) row.reject("no run time");

  const std::string_view limit = row.first_given({"timelimitraw", "timelimit"});
  if (!is_no_time(row.text(limit))) job.time = row.duration(limit, 1min);
  if (const auto cpus = row.count(row.first_given({"ncpus", "alloccpus", "reqcpus"}), 0, 100'000'000);
      cpus > 0)
    job.cpus = kOneCpu * *cpus;
  read_tres(row, row.first_given({"alloctres", "reqtres"}), job);
  return job;
}

const std::vector<Format>& formats() {
  static const std::vector<Format> kFormats{
      {"sacct",
       {{"jobid", "jobidraw"},
        {"submit"},
        {"elapsed", "elapsedraw", "end"},
        {"alloctres", "reqtres", "ncpus", "alloccpus", "reqcpus"}},
       {"submit", "eligible", "start", "end", "elapsedraw", "timelimitraw"},
       read_sacct},
      {"Philly",
       {{"timestamp"}, {"duration"}, {"num_gpus"}},
       {"timestamp", "duration", "gpu_time"},
       read_philly},
      {"Helios",
       {{"submit_time"}, {"duration_s"}, {"num_chips"}},
       {"submit_time", "duration_s", "walltime_limit_s"},
       read_helios},
      {"openb",
       {{"cpu_milli"}, {"memory_mib"}, {"num_gpu"}, {"gpu_milli"}},
       {"cpu_milli", "memory_mib", "gpu_milli", "creation_time", "deletion_time", "scheduled_time"},
       read_openb_pod},
      {"plain table",
       {{"submit"}, {"runtime"}, {"gpus", "cpus"}},
       {"submit", "runtime", "time", "checkpoint", "cpus", "gpus"},
       read_plain}};
  return kFormats;
}

bool has_any(const std::vector<std::string>& titles, const Titles& any) {
  return std::ranges::find_first_of(titles, any) != titles.end();
}

const Format* format_with(const std::vector<std::string>& titles) {
  const auto has_one_of = [&](const Titles& any) { return has_any(titles, any); };
  const auto found = std::ranges::find_if(
      formats(), [&](const Format& each) { return std::ranges::all_of(each.needs, has_one_of); });
  return found == formats().end() ? nullptr : &*found;
}

// sacct does not escape its separator, and only a job's name can hold one.
void rejoin_name(const format::Sheet& sheet, std::vector<std::string>& cells) {
  const auto name = std::ranges::find(sheet.titles, "jobname") - sheet.titles.begin();
  while (sheet.separator == '|' && name < std::ssize(sheet.titles) && cells.size() > sheet.titles.size()) {
    cells[name] += "|" + cells[name + 1];
    cells.erase(cells.begin() + name + 1);
  }
}

std::vector<std::string> notes_on_columns(const format::Sheet& sheet, const Format& format) {
  if (format.read == read_sacct && !has_any(sheet.titles, {"alloctres", "reqtres"}))
    return {"it has no column AllocTRES, so none of its jobs has GPUs"};
  if (format.read == read_openb_pod && !has_any(sheet.titles, {"creation_time"}))
    return {
        "it has no times, so its jobs come one a second, stay for good, and are cancelled if they don't fit"};
  const Titles known{"submit", "runtime", "gpus", "cpus",     "name",     "user",       "queue",
                     "nodes",  "memory",  "time", "priority", "gpu_type", "checkpoint", ""};
  std::vector<std::string> ignored;
  for (const std::string& title : sheet.titles) {
    if (format.read == read_plain && std::ranges::count(known, title) == 0)
      ignored.push_back(in_quotes(title));
  }
  if (ignored.empty()) return {};
  return {fmt::format("ignored {}: {}", counted(std::ssize(ignored), "unknown column"), listed(ignored))};
}

// A spreadsheet's dates are days since 1900, so those of this century all lie in a narrow band.
Result<> check_for_day_numbers(const Trace& trace, int line) {
  const auto could_be_a_day = [](const TraceJob& job) {
    return job.submit >= 36'526s && job.submit < 73'051s;
  };
  const auto has_fraction = [](const TraceJob& job) { return job.submit % 1s != 0s; };
  if (!std::ranges::all_of(trace.jobs, could_be_a_day) || std::ranges::none_of(trace.jobs, has_fraction))
    return {};
  return fail(ErrorCode::kInvalid,
              fmt::format("{}: submit: these numbers could be seconds or a spreadsheet's dates", line),
              "format the column as dates before saving, or count the seconds from 0");
}

Result<Trace> read_rows(format::Sheet& sheet, const Format& format) {
  Trace trace{.format = std::string(format.name), .notes = notes_on_columns(sheet, format)};
  const Spelling spelling = Spelling::of(sheet, format.numeric);
  for (format::SheetRow& cells : sheet.rows) {
    rejoin_name(sheet, cells.cells);
    TraceRow row(sheet, spelling, cells);
    const auto beyond_titles =
        std::span(cells.cells).subspan(std::min(sheet.titles.size(), cells.cells.size()));
    if (!std::ranges::all_of(beyond_titles, &std::string::empty))
      row.reject("more cells than there are titles");
    if (sheet.separator == '|' && cells.cells.size() < sheet.titles.size() && !sheet.titles.back().empty())
      row.reject("fewer cells than there are titles");
    TraceJob job = format.read(row);
    if (job.time == 0s) job.time.reset();
    if (job.checkpoint == 0s) job.checkpoint.reset();

    const std::optional<TraceRow::Problem>& problem = row.problem();
    if (!problem) {
      trace.jobs.push_back(std::move(job));
    } else if (problem->error.code == ErrorCode::kConflict) {
      return fail(ErrorCode::kInvalid, fmt::format("{}: {}", cells.line, problem->error.message),
                  problem->error.hint);
    } else {
      trace.leave_out(problem->why, cells.line, problem->error.message);
    }
  }
  if (format.read == read_plain && !sheet.rows.empty())
    MUSTER_TRY(check_for_day_numbers(trace, sheet.rows.front().line));
  return trace;
}

// sacct's own choice of columns has no times.
Result<Trace> refuse_sacct(const std::vector<std::string>& titles) {
  std::vector<std::string> missing;
  for (const Titles& any : formats().front().needs) {
    if (!has_any(titles, any)) missing.emplace_back(any.front());
  }
  return fail(
      ErrorCode::kInvalid, fmt::format(" it looks like the output of sacct, but lacks {}", listed(missing)),
      "give sacct --format JobID,JobName,User,Account,Partition,Submit,Start,Elapsed,Timelimit,AllocTRES");
}

}  // namespace

std::optional<Result<Trace>> read_table_trace(std::string_view text) {
  std::optional<format::Sheet> sheet = format::read_sheet(
      text, [](const std::vector<std::string>& titles) { return format_with(titles) != nullptr; });
  if (sheet) return read_rows(*sheet, *format_with(sheet->titles));
  sheet = format::read_sheet(
      text, [](const std::vector<std::string>& titles) { return has_any(titles, {"jobid", "jobidraw"}); });
  return sheet ? std::optional(refuse_sacct(sheet->titles)) : std::nullopt;
}

}  // namespace muster::sim
