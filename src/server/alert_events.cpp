#include "server/alert_events.h"

#include <fmt/core.h>

#include <algorithm>

#include "control/blame.h"
#include "format/records.h"
#include "os/clock.h"

namespace muster::server {
namespace {

AlertKind kind_of_end(JobState state) {
  switch (state) {
    case JobState::kCompleted: return AlertKind::kJobCompleted;
    case JobState::kTimeout: return AlertKind::kJobTimeout;
    case JobState::kCancelled: return AlertKind::kJobCancelled;
    default: return AlertKind::kJobFailed;
  }
}

std::string why_requeued(const Attempt& attempt) {
  if (attempt.outcome == Outcome::kFailed || attempt.outcome == Outcome::kNodeFailed)
    return control::failure_message(attempt);
  return attempt.displaced ? attempt.displaced->text : "it was asked for";
}

GpuGrade grade_of(const Node& node, int index) {
  const GpuHealth* health = node.report.health.find_gpu(index);
  return health == nullptr ? GpuGrade::kHealthy : health->grade;
}

AlertKind kind_of(GpuGrade grade) {
  if (grade == GpuGrade::kHealthy) return AlertKind::kGpuHealthy;
  return grade == GpuGrade::kFailed ? AlertKind::kGpuFailed : AlertKind::kGpuDegrading;
}

Alert alert_of(const Job& job, AlertKind event, const std::string& what, const Attempt* blamed) {
  const Task* task = blamed != nullptr && blamed->failed_rank ? &blamed->deciding_task() : nullptr;
  return {.event = event,
          .text = fmt::format("job {} ({}) {}", to_text(job.id), job.name(), what),
          .job = job.ref(),
          .job_name = std::string(job.name()),
          .user = job.owner.name,
          .queue = job.spec->queue,
          .notes = job.spec->notes,
          .node = task == nullptr ? "" : task->node,
          .gpu = task != nullptr && task->end ? task->end->gpu : std::nullopt};
}

}  // namespace

const format::Record& record_of(format::Tag<Alert>) {
  using format::field;
  using T = Alert;
  static const format::Record kRecord{
      "Alert",
      {field<&T::id>("id"), field<&T::event>("event"), field<&T::time>("time"), field<&T::cluster>("cluster"),
       field<&T::text>("text"), field<&T::job>("job"), field<&T::job_name>("job_name"),
       field<&T::user>("user"), field<&T::queue>("queue"), field<&T::notes>("notes"), field<&T::node>("node"),
       field<&T::gpu>("gpu")}};
  return kRecord;
}

// An array stands for its elements, of which there may be a million.
std::vector<Alert> alerts_about(const Job* before, const Job& job) {
  std::vector<Alert> alerts;
  if (job.element) return alerts;
  const auto add = [&](AlertKind event, const std::string& what, const Attempt* blamed = nullptr) {
    alerts.push_back(alert_of(job, event, what, blamed));
  };

  const std::size_t known = before == nullptr ? 0 : before->attempts.size();
  const bool was_live = before != nullptr && before->live_attempt() != nullptr;
  for (std::size_t at = was_live ? known - 1 : known; at < job.attempts.size(); ++at) {
    const Attempt& attempt = job.attempts[at];
    if (at >= known) add(AlertKind::kJobStarted, "has started on " + attempt.tasks.front().node);
    if (attempt.stall && (at >= known || !before->attempts[at].stall))
      add(AlertKind::kJobStalled, "may have stalled: " + attempt.stall->text(os::now()));
    if (attempt.outcome && (at + 1 < job.attempts.size() || !job.ended()))
      add(AlertKind::kJobRequeued, "is to run again: " + why_requeued(attempt), &attempt);
  }
  if (job.array && job.array->first_start && (before == nullptr || !before->array->first_start))
    add(AlertKind::kJobStarted, "has started");
  if (job.ended()) {
    const std::string how = fmt::format("has ended as {}{}{}", format::name_of(job.state),
                                        job.why_ended().empty() ? "" : ": ", job.why_ended());
    add(kind_of_end(job.state), how, job.attempts.empty() ? nullptr : &job.attempts.back());
  }
  return alerts;
}

std::vector<Alert> alerts_about(const Node& before, const Node& node) {
  std::vector<Alert> alerts;
  const auto add = [&](AlertKind event, const std::string& what, std::optional<int> gpu = std::nullopt) {
    alerts.push_back(
        {.event = event, .text = fmt::format("node {}{}", node.name, what), .node = node.name, .gpu = gpu});
  };
  if (node.is_at_rest() || before.is_at_rest()) return alerts;  // Its pool means it to come and go.
  const bool is_down = node.presence == Presence::kDown;
  const bool was_down = before.presence == Presence::kDown;
  if (is_down && !was_down) add(AlertKind::kNodeDown, " is down");
  if (node.is_lost && !before.is_lost && !node.report.agent_id.empty())
    add(AlertKind::kNodeLost, " is lost, and its jobs run again elsewhere");
  if (!is_down && was_down) add(AlertKind::kNodeUp, " is up");

  for (const FailedCheck& check : node.report.health.failing) {
    if (std::ranges::count(before.report.health.failing, check.name, &FailedCheck::name) == 0)
      add(AlertKind::kCheckFailed, fmt::format(": check '{}' failed: {}", check.name, check.output));
  }
  if (node.drain && !before.drain)
    add(AlertKind::kNodeDrained, fmt::format(" is drained by {}{}{}", node.drain->by,
                                             node.drain->reason.empty() ? "" : ": ", node.drain->reason));
  if (!node.drain && before.drain) add(AlertKind::kNodeResumed, " takes work again");

  for (const int index : (before.report.health.gpus_at_least(GpuGrade::kDegrading) +
                          node.report.health.gpus_at_least(GpuGrade::kDegrading))
                             .indices()) {
    const GpuHealth* health = node.report.health.find_gpu(index);
    if (grade_of(node, index) != grade_of(before, index))
      add(kind_of(grade_of(node, index)),
          ": " + (health == nullptr ? GpuHealth{.index = index} : *health).summary(), index);
  }
  return alerts;
}

Alert alert_about(const BudgetStatus& budget) {
  return {.event = budget.state == BudgetState::kSpent ? AlertKind::kBudgetSpent : AlertKind::kBudgetNear,
          .text = budget.text(),
          .user = budget.user,
          .queue = budget.queue};
}

bool is_wanted(const AlertReceiver& receiver, AlertKind event) {
  if (!receiver.events.empty()) return std::ranges::count(receiver.events, event) > 0;
  return event != AlertKind::kJobStarted && event != AlertKind::kJobCompleted &&
         event != AlertKind::kJobCancelled;
}

}  // namespace muster::server
