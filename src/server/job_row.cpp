#include "server/job_row.h"

#include <algorithm>

#include "format/dependencies.h"
#include "format/ranges.h"
#include "model/text.h"

namespace muster::server {
namespace {

using api::JobRow;

std::int64_t milliseconds(std::optional<Instant> at) {
  return at ? at->time_since_epoch().count() : JobRow::kNone;
}

void describe_end(JobRow& row, const TaskEnd& end) {
  row.ending = std::to_underlying(end.cause);
  row.exit_code = end.exit_code.value_or(0);
  row.signal = end.signal ? std::to_underlying(*end.signal) : 0;
}

void add_use(JobRow& row, const TaskEnd& end) {
  row.cpu_ms += end.cpu_ms;
  row.peak_memory = std::max(row.peak_memory, end.peak_memory.value_or(Bytes{}).count);
}

std::string open_dependencies(const Job& job) {
  std::vector<std::string> open;
  open.reserve(job.waiting_for.size());
  for (const Awaited& each : job.waiting_for)
    open.push_back(format::dependency_text({.on = each.on, .job = {.id = each.job}, .delay = each.delay}));
  if (job.unmet) {
    for (const Dependency& each : job.spec->all_dependencies()) open.push_back(format::dependency_text(each));
  }
  return joined(open, job.spec->depends_on_any ? "?" : ",");
}

}  // namespace

JobRow JobRows::common(const Job& job) {
  const JobSpec& spec = *job.spec;
  const TaskGroup& group = spec.groups.front();
  notes_.clear();
  for (const auto& [key, text] : spec.notes)
    notes_.append(key).append(1, '=').append(text).append(1, JobRow::kNoteEnd);
  JobRow row{
      .id = static_cast<std::int64_t>(job.id),
      .uid = std::to_underlying(job.owner.uid),
      .gid = std::to_underlying(job.owner.gid),
      .priority = spec.priority,
      .cancelled_by = job.cancelled_by ? std::int64_t{std::to_underlying(*job.cancelled_by)} : JobRow::kNone,
      .state = std::to_underlying(job.state),
      .runs_on = std::to_underlying(spec.runs_on),
      .may_run_again = spec.may_run_again() ? 1 : 0,
      .exclusive = group.placing.exclusive ? 1 : 0,
      .submit = milliseconds(job.submit),
      .begin = milliseconds(job.not_before ? *job.not_before : spec.begin),
      .limit = spec.time ? spec.time->count() : JobRow::kNone,
      .name = job.name(),
      .user = job.owner.name,
      .queue = spec.queue,
      .node_set = spec.node_set,
      .project = spec.project,
      .comment = spec.comment,
      .notes = notes_};
  if (job.element) {
    row.array = static_cast<std::int64_t>(job.element->array);
    row.index = job.element->index;
  }
  if (group.gpu_type.size() == 1) row.gpu_type = group.gpu_type.front();
  if (!insight_.takes_in(job)) return row;
  row.directory = spec.directory;
  row.output = spec.output;
  row.error = spec.error;
  row.input = spec.input;
  return row;
}

void JobRows::add_unstarted(const Listed& listed) {
  const Job& job = *listed.job;
  JobRow row = common(job);
  if (!listed.indices.empty()) {
    row.id = row.array;
    row.index = JobRow::kNone;
    row.indices = listed.indices;
  }
  const std::string depends = open_dependencies(job);
  row.depends = depends;
  row.restarts = std::ssize(job.attempts);
  row.reason = listed.reason ? std::to_underlying(*listed.reason) : JobRow::kNone;
  row.detail = std::to_underlying(listed.detail);
  row.start = milliseconds(listed.reserved_start);
  row.end = milliseconds(job.end);
  for (const TaskGroup& group : job.spec->groups) {
    const int nodes = group.nodes.value_or(1);
    row.nodes += nodes;
    row.cpus += group.cpus.value_or(kOneCpu).count * nodes;
    row.memory += group.memory.value_or(Bytes{}).count * nodes;
    row.gpus += group.gpus.count;
  }
  writer_.add(row);
}

void JobRows::add_attempt(const Job& job, int number, bool is_latest) {
  const Attempt& attempt = job.attempts[number - 1];
  JobRow row = common(job);
  row.restarts = number - 1;
  // It was followed by another attempt, or by a wait for one.
  if (!is_latest) row.state = std::to_underlying(JobState::kPending);
  if (attempt.outcome) row.outcome = std::to_underlying(*attempt.outcome);
  row.stopping = attempt.stop && !attempt.outcome ? 1 : 0;
  row.suspended = attempt.suspended ? 1 : 0;
  row.start = milliseconds(attempt.start);
  row.end = milliseconds(attempt.end ? attempt.end : attempt.suspended);
  row.suspended_ms = attempt.suspended_for.count();
  std::vector<std::string> nodes;
  for (const Task& task : attempt.tasks) {
    nodes.push_back(task.node);
    row.cpus += task.cpus.count;
    row.memory += task.memory.count;
    row.gpus += task.gpu_amount().count;
    if (task.end) add_use(row, *task.end);
  }
  if (job.spec->share_nodes) nodes = format::each_once(std::move(nodes));
  row.nodes = std::ssize(nodes);
  if (attempt.outcome) describe_end(row, *attempt.deciding_task().end);
  const std::string node_list = format::host_list_text(nodes);
  row.node_list = node_list;
  writer_.add(row);
}

void JobRows::add_steps(const Job& job, int attempt, std::span<const EndedStep> ended) {
  std::map<int, const Step*> steps;
  for (const Step& live : job.attempts[attempt - 1].steps) steps[live.number] = &live;
  for (const EndedStep& each : ended) {
    if (each.attempt == attempt) steps[each.step.number] = &each.step;
  }
  for (const auto& [number, step] : steps) add_step(job, job.attempts[attempt - 1], *step);
}

void JobRows::add_step(const Job& job, const Attempt& attempt, const Step& step) {
  JobRow row = common(job);
  row.step = step.number;
  row.name = step.name;
  row.start = milliseconds(step.start);
  row.nodes = std::ssize(step.parts);
  std::vector<std::string> nodes;
  for (const StepPart& part : step.parts) {
    nodes.push_back(attempt.tasks[part.rank].node);
    row.tasks += part.tasks;
    row.cpus += part.cpus.count;
    row.memory += (part.memory == Bytes{} ? attempt.tasks[part.rank].memory : part.memory).count;
    row.gpus += as_milli(part.gpus.size()).count;
  }
  JobState state = JobState::kRunning;
  if (step.end) {
    state = step.end->succeeded() ? JobState::kCompleted : JobState::kFailed;
    if (step.end->cause == Ending::kStopped) state = JobState::kCancelled;
    row.end = milliseconds(step.end->at);
    describe_end(row, *step.end);
    add_use(row, *step.end);
  }
  row.state = std::to_underlying(state);
  row.cancelled_by = JobRow::kNone;
  const std::string node_list = format::host_list_text(nodes);
  row.node_list = node_list;
  writer_.add(row);
}

}  // namespace muster::server
