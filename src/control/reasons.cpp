#include <fmt/core.h>

#include <algorithm>

#include "control/arrays.h"
#include "control/cluster.h"
#include "control/waiting.h"
#include "model/text.h"
#include "sched/explain.h"

namespace muster::control {
namespace {

Reason awaiting(const Snapshot& snapshot, const Job& job) {
  constexpr std::size_t kMostNamed = 5;
  std::vector<std::string> names(job.waiting_for.size());
  for (std::size_t i = 0; i < std::min(names.size(), kMostNamed); ++i) {
    const JobPtr other = snapshot.jobs.find(job.waiting_for[i]);
    names[i] = to_text(other ? other->ref() : JobRef{.id = job.waiting_for[i]});
  }
  return {.code = ReasonCode::kDependency,
          .text = fmt::format("waits for {} {} to complete", names.size() == 1 ? "job" : "jobs",
                              listed(names, kMostNamed))};
}

std::optional<Reason> closed_gate(const Snapshot& snapshot, const Job& job, Instant now) {
  switch (gate_of(job)) {
    case Gate::kOpen: break;
    case Gate::kDependency: return awaiting(snapshot, job);
    case Gate::kHeld:
      return Reason{.code = ReasonCode::kHeld,
                    .text = fmt::format("held by {}; {}`muster release {}` lets it start", job.hold->by,
                                        job.hold->by_admin ? "an administrator's " : "", to_text(job.ref()))};
    case Gate::kBackoff:
      const Duration left = std::chrono::ceil<std::chrono::seconds>(std::max(*job.retry_at - now, 1ms));
      return Reason{.code = ReasonCode::kBackoff,
                    .text = fmt::format("attempt {} failed; retry {} of {} is due in {}", job.attempts.size(),
                                        job.failures, job.spec->retries, rounded(left))};
  }
  return std::nullopt;
}

}  // namespace

std::optional<Reason> Snapshot::reason(const Job& job, Instant now) const {
  if (job.state != JobState::kPending) return std::nullopt;
  if (auto own = closed_gate(*this, job, now)) return own;
  if (const JobPtr array = job.element ? jobs.find(job.element->array) : nullptr) {
    if (auto shared = closed_gate(*this, *array, now)) return shared;
    if (at_cap(*array)) {
      return Reason{.code = ReasonCode::kQuota,
                    .text = fmt::format("array {} may run only {} at once", to_text(array->id),
                                        counted(array->spec->array->most_running.value_or(0), "element"))};
    }
  }
  return sched::explain(supply, job.id, shape_of(job), now);
}

}  // namespace muster::control
