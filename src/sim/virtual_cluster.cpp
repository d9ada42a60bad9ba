#include "sim/virtual_cluster.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace muster::sim {

VirtualCluster::VirtualCluster(control::Cluster cluster, Instant now, Hooks hooks)
    : cluster_(std::move(cluster)), now_(now), hooks_(std::move(hooks)) {
  // First, since a machine that goes may end jobs.
  if (!cluster_.config().pools.empty()) providers_.serve(cluster_, cluster_.all_nodes(), now_);
  const control::JobTable::Snapshot jobs = cluster_.snapshot();
  for (JobPtr job = jobs.next({}); job; job = jobs.next(job->id)) {
    if (job->live_attempt() != nullptr) plan_end(*job);
  }
}

std::optional<Instant> VirtualCluster::next_end() const {
  return calendar_.empty() ? std::nullopt : std::optional(calendar_.begin()->first);
}

std::optional<Instant> VirtualCluster::next_event() const {
  Instant next = Instant::max();
  for (const std::optional<Instant>& each : {cluster_.next_timer(), next_end(), providers_.next_event()})
    next = std::min(next, each.value_or(next));
  return next == Instant::max() ? std::nullopt : std::optional(next);
}

void VirtualCluster::advance_to(Instant time) {
  now_ = time;
  while (!calendar_.empty() && calendar_.begin()->first <= now_) end_attempt(calendar_.begin()->second);
  while (const std::optional<std::string> reclaimed = providers_.advance_to(cluster_, now_))
    take_away(*reclaimed);
}

void VirtualCluster::take_away(const std::string& name) {
  fail_node(name);
  cluster_.machine_gone(name, now_);
}

void VirtualCluster::reclaim(const std::string& name, Duration notice) {
  const NodePtr node = cluster_.find_node(name);
  if (node->is_in(Machine::Phase::kStarting)) cluster_.machine_gone(name, now_);
  if (!node->is_in(Machine::Phase::kUp)) return;
  NodeHealth health = node->report.health;
  health.reclaim_at = now_ + notice;
  notice > 0s ? cluster_.node_health_changed(name, std::move(health), now_) : take_away(name);
}

void VirtualCluster::fail_node(const std::string& name) {
  const std::vector<TaskId> hit = cluster_.node(name).value().tasks;
  cluster_.node_failed(name, now_);
  for (const TaskId& task : hit) {
    ends_[task.job].cause = Ending::kStopped;
    end_attempt(task.job);
  }
}

void VirtualCluster::grade_gpu(const std::string& name, int index, GpuGrade grade) {
  const control::NodeStatus status = cluster_.node(name).value();
  NodeHealth health = status.node->report.health;
  std::erase_if(health.gpus, [&](const GpuHealth& gpu) { return gpu.index == index; });
  if (grade != GpuGrade::kHealthy)
    health.gpus.push_back({.index = index, .grade = grade, .score = 0, .since = now_});
  cluster_.node_health_changed(name, std::move(health), now_);
  for (const TaskId& task : grade == GpuGrade::kFailed ? status.tasks : std::vector<TaskId>()) {
    if (!cluster_.find(task.job)->find_task(task)->gpus.contains(index)) continue;
    ends_[task.job].cause = Ending::kStopped;
    end_attempt(task.job);
  }
}

std::int64_t VirtualCluster::decide() {
  constexpr int kWorkAtOnce = 16;
  std::int64_t work = 0;
  for (bool has_more = true; has_more;) {
    advance_to(now_);
    do {
      work += kWorkAtOnce;
    } while (cluster_.decide(now_, kWorkAtOnce));
    has_more = obey() || next_end() == now_ || providers_.next_event() == now_;
  }
  return work;
}

bool VirtualCluster::obey() {
  const control::Output output = cluster_.take_output();
  JobId last{};
  for (const control::Effect& effect : output.effects) {
    if (std::holds_alternative<control::ForgetTask>(effect.order) ||
        std::exchange(last, effect.task.job) == effect.task.job)
      continue;
    const Job& job = *cluster_.find(effect.task.job);
    if (job.live_attempt() != nullptr) plan_end(job);
  }
  for (const JobPtr& job : output.changes.jobs) {
    hooks_.on_change(job);
    if (job->ended()) cluster_.retire(job->id);
  }
  return providers_.serve(cluster_, output.changes.nodes, now_);
}

void VirtualCluster::plan_end(const Job& job) {
  const Attempt& attempt = job.attempts.back();
  const auto before = ends_.find(job.id);
  std::optional<End> end;
  if (attempt.stop) {
    end = End{.at = now_ + attempt.stop->grace, .cause = Ending::kStopped};
    if (before != ends_.end() && before->second.cause == Ending::kStopped)
      end->at = std::min(end->at, before->second.at);
  } else if (const std::optional<Fate> fate = hooks_.fate_of(job)) {
    end = End{.at = std::max(fate->at, now_), .exit_code = fate->exit_code};
  }
  if (before != ends_.end()) calendar_.erase({before->second.at, job.id});
  if (!end) return;
  ends_[job.id] = *end;
  calendar_.emplace(end->at, job.id);
}

void VirtualCluster::end_attempt(JobId id) {
  const End end = ends_.at(id);
  ends_.erase(id);
  calendar_.erase({end.at, id});
  TaskEnd result{.cause = end.cause, .at = now_};
  if (end.cause == Ending::kExited) result.exit_code = end.exit_code;
  if (end.exit_code != 0) result.message = fmt::format("exited with code {}", end.exit_code);

  const int attempt = static_cast<int>(cluster_.find(id)->attempts.size());
  for (TaskId task{.job = id, .attempt = attempt}; const Task* placed = cluster_.find(id)->find_task(task);
       ++task.rank) {
    if (!placed->end) cluster_.task_ended(std::string(placed->node), task, result, now_);
  }
}

}  // namespace muster::sim
