#include "control/reasons.h"

#include <fmt/core.h>

#include "control/arrays.h"
#include "control/waiting.h"
#include "model/text.h"

namespace muster::control {
namespace {

Reason awaiting(const State& state, const Job& job) {
  constexpr std::size_t kMostNamed = 5;
  Reason reason{.code = ReasonCode::kDependency};
  std::vector<std::string> names(job.waiting_for.size());
  for (std::size_t i = 0; i < std::min(names.size(), kMostNamed); ++i) {
    const Job* other = state.jobs.find(reason.jobs.emplace_back(job.waiting_for[i]));
    names[i] = to_text(other != nullptr ? other->ref() : JobRef{.id = job.waiting_for[i]});
  }
  reason.text = fmt::format("waits for {} {} to complete", names.size() == 1 ? "job" : "jobs",
                            listed(names, kMostNamed));
  return reason;
}

std::optional<Reason> closed_gate(const State& state, const Job& job) {
  switch (gate_of(job)) {
    case Gate::kOpen: break;
    case Gate::kDependency: return awaiting(state, job);
    case Gate::kHeld:
      return Reason{.code = ReasonCode::kHeld,
                    .text = fmt::format("held by {}; {}`muster release {}` lets it start", job.hold->by,
                                        job.hold->by_admin ? "an administrator's " : "", to_text(job.ref()))};
    case Gate::kBackoff:
      const Duration left = std::chrono::ceil<std::chrono::seconds>(std::max(*job.retry_at - state.now, 1ms));
      return Reason{.code = ReasonCode::kBackoff,
                    .text = fmt::format("attempt {} failed; retry {} of {} is due in {}", job.attempts.size(),
                                        job.failures, job.spec->retries, rounded(left))};
  }
  return std::nullopt;
}

}  // namespace

std::optional<Reason> reason_for(const State& state, const Job& job) {
  if (job.state != JobState::kPending) return std::nullopt;
  // The caller's record may be a commit behind.
  if (const Job* latest = state.jobs.find(job.id); latest != nullptr && latest->state == JobState::kRunning) {
    return Reason{.code = ReasonCode::kPriority, .text = "it is starting"};
  }
  if (auto own = closed_gate(state, job)) return own;
  const Job* array = job.array || job.element ? state.jobs.find(job.submission()) : nullptr;
  if (array == nullptr) {
    Reason reason = state.scheduler.explain(job);
    if (job.spec->max_wait && job.attempts.empty()) {
      const Duration left = std::max<Duration>(job.submit + *job.spec->max_wait - state.now, 0s);
      reason.text += "; its max_wait runs out in " + rounded(left);
    }
    return reason;
  }

  if (auto shared = closed_gate(state, *array)) return shared;
  if (at_cap(*array)) {
    return Reason{.code = ReasonCode::kQuota,
                  .text = fmt::format("array {} may run only {} at once", to_text(array->id),
                                      counted(array->spec->array->most_running.value_or(0), "element"))};
  }
  // One element stands in line for them all.
  const auto run = state.arrays.find(array->id);
  const Job& next = run != state.arrays.end() && run->second.queued ? state.job(*run->second.queued) : job;
  Reason reason = state.scheduler.explain(next);
  if (job.element && next.id != job.id)
    reason.text = fmt::format("it comes after {}, of which: {}", to_text(next.ref()), reason.text);
  return reason;
}

}  // namespace muster::control
