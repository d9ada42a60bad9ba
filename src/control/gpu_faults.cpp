#include "control/gpu_faults.h"

#include <algorithm>
#include <utility>

#include "control/attempts.h"
#include "control/machines.h"
#include "control/nodes.h"

namespace muster::control {
namespace {

constexpr Duration kLongestDying = 1min;  // After the kill.

GpuSet failed_gpus(const Node& node) { return node.report.health.gpus_at_least(GpuGrade::kFailed); }

std::vector<TaskId> tasks_on_failed_gpus(const State& state, const std::string& name) {
  const NodeState& slot = state.nodes.at(name);
  const GpuSet failed = failed_gpus(*slot.node);
  std::vector<TaskId> found;
  if (failed == GpuSet{}) return found;
  std::ranges::copy_if(slot.tasks, std::back_inserter(found), [&](const TaskId& task) {
    return is_live(state, name, task) && state.job(task.job).find_task(task)->gpus.overlaps(failed);
  });
  return found;
}

}  // namespace

void node_health_changed(State& state, const std::string& name, NodeHealth health) {
  Node node = *state.nodes.at(name).node;
  const auto has_the_same = [&](GpuGrade grade) {
    return health.gpus_at_least(grade) == node.report.health.gpus_at_least(grade);
  };
  const bool has_same_grades = has_the_same(GpuGrade::kDegrading) && has_the_same(GpuGrade::kFailed);
  node.report.health = std::move(health);
  if (has_same_grades) {
    amend(state, std::move(node));
  } else {
    put(state, std::move(node));
    stop_work_on_failed_gpus(state, name);
  }
  heed_notice(state, name);
}

Result<> clear_health(State& state, const std::string& name, const Actor& actor) {
  MUSTER_TRY(check_may_change(state, name, actor));
  Node node = *state.nodes.at(name).node;
  node.cleared = std::max(state.now, node.report.health.cleared + 1ms);
  put(state, std::move(node));
  return {};
}

void stop_work_on_failed_gpus(State& state, const std::string& name) {
  std::optional<Instant>& stuck_at = state.nodes.at(name).stuck_at;
  for (const TaskId& task : tasks_on_failed_gpus(state, name)) {
    Job& job = state.edit(task.job);
    Attempt& attempt = job.attempts.back();
    if (!attempt.stop) {
      attempt.failed_rank = task.rank;
      stop_attempt(state, job.id, usual_stop(job, Outcome::kNodeFailed));
    }
    stuck_at = std::max(stuck_at.value_or(state.now), state.now + attempt.stop->grace + kLongestDying);
    state.timers.insert({.at = *stuck_at, .kind = Timer::Kind::kStuckTasks, .name = name});
  }
}

void write_off_stuck_tasks(State& state, const std::string& name) {
  if (!state.nodes.contains(name)) return;
  NodeState& slot = state.nodes.at(name);
  if (slot.stuck_at > state.now || slot.node->presence == Presence::kDown) return;
  for (const TaskId& task : tasks_on_failed_gpus(state, name)) {
    slot.stale.insert(task);
    if (slot.node->presence == Presence::kUp) put_with_presence(state, *slot.node, Presence::kRecovering);
    TaskEnd end{.cause = Ending::kStopped, .at = state.now, .message = "could not be killed"};
    blame_failed_gpu(*slot.node, *state.job(task.job).find_task(task), end);
    end_task(state, task, std::move(end));
  }
}

void blame_failed_gpu(const Node& node, const Task& task, TaskEnd& end) {
  const GpuSet failed = failed_gpus(node) & task.gpus;
  if (failed == GpuSet{} || end.succeeded() || is_hardwares_fault(end.cause)) return;
  end.cause = Ending::kGpuFault;
  end.gpu = failed.first();
  end.xid.reset();
  end.message = node.report.health.find_gpu(failed.first())->summary() + "; the task " + end.message;
}

}  // namespace muster::control
