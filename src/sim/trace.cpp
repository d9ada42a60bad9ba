#include "sim/trace.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "format/sheet.h"
#include "model/limits.h"
#include "model/policy.h"
#include "model/text.h"
#include "sim/gzip.h"
#include "sim/trace_formats.h"

namespace muster::sim {
namespace {

std::int64_t ceiling(std::int64_t whole, std::int64_t parts) { return (whole + parts - 1) / parts; }

class Fitter {
 public:
  explicit Fitter(const Scenario& scenario) : policy_(scenario.config), defaults_(scenario.trace_defaults) {
    for (const NodeEntry& entry : all_node_entries(scenario.config)) {
      const DeclaredGpus gpus = entry.declared.gpus.value_or(DeclaredGpus{});
      largest_ = {.gpus = std::max(largest_.gpus, gpus.count),
                  .cpus = std::max(largest_.cpus, entry.declared.cpus.value_or(kOneCpu)),
                  .memory = std::max(largest_.memory, entry.declared.memory.value_or(kGibibyte))};
      models_.insert(gpus.type);
    }
  }

  ScenarioJob fit(const TraceJob& job) {
    ScenarioJob fitted{.spec = defaults_, .submit = job.submit, .runtime = job.runtime};
    JobSpec& spec = fitted.spec;
    if (!job.user.empty()) fitted.user = job.user;
    spec.name = job.name.substr(0, limits::kNameBytes);
    if (job.is_timeless) spec.max_wait = 0s;
    if (job.priority != 0) spec.priority = job.priority;
    if (job.checkpoint) spec.checkpoint = job.checkpoint;
    if (job.time) spec.time = std::max(*job.time, job.runtime);
    if (job.time && job.time < job.runtime) ++changes_["ran past the time limit, which was raised to match"];

    const auto queue = std::ranges::find_if(
        job.queues, [&](const std::string& name) { return policy_.leaf_for(name, {}).has_value(); });
    if (queue != job.queues.end()) spec.queue = *queue;
    if (queue == job.queues.end() && !job.queues.empty() && policy_.queues().size() > 2)
      ++changes_["named no queue of this cluster, and went to the default one"];
    spec.groups.resize(1);
    spread(job, spec.groups.front());
    return fitted;
  }

  std::map<std::string, std::int64_t> take_changes() { return std::move(changes_); }

 private:
  void spread(const TraceJob& job, TaskGroup& group) {
    std::int64_t nodes = std::max(job.nodes.value_or(1), 1);
    if (job.gpus > MilliGpus{0} && largest_.gpus > Gpus{0})
      nodes = std::max(nodes, ceiling(job.gpus.count, as_milli(largest_.gpus).count));
    if (job.cpus && job.gpus == MilliGpus{0})
      nodes = std::max(nodes, ceiling(job.cpus->count, largest_.cpus.count));
    if (job.is_pod) nodes = 1;
    group.nodes = static_cast<int>(std::min<std::int64_t>(nodes, limits::kNodes));
    group.gpus = nodes == 1 && job.gpus < kOneGpu
                     ? job.gpus
                     : kOneGpu * (ceiling(job.gpus.count, nodes * kOneGpu.count) * nodes);
    if (group.gpus != job.gpus) ++changes_["got more GPUs, so that each node has the same number"];

    if (job.cpus) group.cpus = std::min(MilliCpus{ceiling(job.cpus->count, nodes)}, largest_.cpus);
    if (job.memory)
      group.memory = std::clamp(*job.memory / nodes, kMebibyte, std::max(largest_.memory, kMebibyte));
    if ((job.cpus && *job.cpus / nodes > largest_.cpus) ||
        (job.memory && *job.memory / nodes > largest_.memory)) {
      ++changes_["had more CPUs or memory than any node has, and got a whole node's"];
    }
    if (job.gpu_type.empty() || job.gpus == MilliGpus{0}) return;
    if (std::ranges::any_of(job.gpu_type,
                            [&](const std::string& model) { return models_.contains(model); })) {
      group.gpu_type = job.gpu_type;
    } else {
      ++changes_["named a GPU model that this cluster lacks, and took any"];
    }
  }

  Policy policy_;
  JobSpec defaults_;
  Resources largest_;
  std::set<std::string> models_;
  std::map<std::string, std::int64_t> changes_;
};

Result<Trace> read_any(std::string_view text) {
  if (std::optional<Result<Trace>> table = read_table_trace(text)) return std::move(*table);
  if (std::optional<Trace> log = read_swf(text)) return std::move(*log);
  return fail(ErrorCode::kInvalid, " it is in no format that muster knows",
              "give the output of `sacct --parsable2` with JobID, Submit, Elapsed and AllocTRES; a table "
              "with the columns submit, "
              "runtime and gpus; or a trace in SWF, or of Philly, Helios or openb");
}

}  // namespace

void Trace::leave_out(const std::string& why, int line, const std::string& example) {
  Remark& remark = left_out.try_emplace(why, Remark{.first_line = line, .example = example}).first->second;
  ++remark.rows;
}

Result<Trace> read_trace(std::string_view bytes, const std::string& source) {
  const Result<std::string> unpacked = is_gzip(bytes) ? gunzip(bytes, limits::kTraceBytes) : "";
  Result<Trace> trace = unpacked ? read_any(format::saved_text(is_gzip(bytes) ? *unpacked : bytes))
                                 : std::unexpected(unpacked.error());
  if (!trace) return fail(trace.error().code, source + ":" + trace.error().message, trace.error().hint);

  if (trace->jobs.empty()) {
    if (trace->left_out.empty()) return fail(ErrorCode::kInvalid, source + ": it has no jobs");
    const auto& [why, remark] =
        *std::ranges::max_element(trace->left_out, {}, [](const auto& entry) { return entry.second.rows; });
    return fail(ErrorCode::kInvalid, fmt::format("{}:{}: no row can be used: {}", source, remark.first_line,
                                                 remark.example.empty() ? why : remark.example));
  }
  for (Duration turn{}; TraceJob & job : trace->jobs) {
    if (!job.is_timeless) break;
    job.submit = std::exchange(turn, turn + 1s);
    job.runtime = limits::kDuration;
  }
  const Duration first = std::ranges::min(trace->jobs, {}, &TraceJob::submit).submit;
  for (TraceJob& job : trace->jobs) job.submit -= first;
  return trace;
}

std::map<std::string, std::int64_t> add_trace(Scenario& scenario, const Trace& trace) {
  Fitter fitter(scenario);
  for (const TraceJob& job : trace.jobs) scenario.jobs.push_back(fitter.fit(job));
  if (trace.jobs.back().is_timeless && !scenario.until) scenario.until = trace.jobs.back().submit;
  return fitter.take_changes();
}

}  // namespace muster::sim
