#include "control/reasons.h"

#include <fmt/core.h>

#include "control/arrays.h"
#include "control/budgets.h"
#include "control/deferral.h"
#include "control/fetches.h"
#include "control/pool_choice.h"
#include "control/waiting.h"
#include "model/text.h"

namespace muster::control {
namespace {

std::string what_is_awaited(const Job& job) {
  constexpr std::array kVerbs{"complete", "fail", "end", "start", "complete", "end"};
  std::set<std::string> verbs;
  for (const Awaited& awaited : job.waiting_for) verbs.insert(kVerbs.at(std::to_underlying(awaited.on)));
  return joined(std::vector(verbs.begin(), verbs.end()), " or ");
}

Reason awaiting(const State& state, const Job& job) {
  constexpr std::size_t kMostNamed = 5;
  Reason reason{.code = ReasonCode::kDependency};
  if (job.unmet) {
    reason.text = fmt::format("it can never start: {}; cancel it, or change what it depends on", *job.unmet);
    reason.detail = ReasonDetail::kNeverMet;
    return reason;
  }
  std::vector<std::string> names(job.waiting_for.size());
  for (std::size_t i = 0; i < std::min(names.size(), kMostNamed); ++i) {
    const Job* other = state.jobs.find(reason.jobs.emplace_back(job.waiting_for[i].job));
    names[i] = to_text(other != nullptr ? other->ref() : JobRef{.id = job.waiting_for[i].job});
  }
  const char* several = job.spec->depends_on_any ? "one of the jobs" : "jobs";
  reason.text = fmt::format("waits for {} {} to {}", names.size() == 1 ? "job" : several,
                            listed(names, kMostNamed), what_is_awaited(job));
  return reason;
}

std::optional<Reason> closed_gate(const State& state, const Job& job) {
  switch (gate_of(job)) {
    case Gate::kOpen: break;
    case Gate::kDependency: return awaiting(state, job);
    case Gate::kDeferred: return reason_for_deferral(state, job);
    case Gate::kHeld:
      return Reason{.code = ReasonCode::kHeld,
                    .text = fmt::format("held by {}; {}`muster release {}` lets it start", job.hold->by,
                                        job.hold->by_admin ? "an administrator's " : "", to_text(job.ref())),
                    .detail = job.hold->by_admin ? ReasonDetail::kByAdmin : ReasonDetail::kNone};
    case Gate::kBegin:
      return Reason{.code = ReasonCode::kDeferred,
                    .text = "it is not to begin for another " +
                            rounded(std::max<Duration>(*job.not_before - state.now, 1s))};
    case Gate::kBackoff:
      const Duration left = std::chrono::ceil<std::chrono::seconds>(std::max(*job.retry_at - state.now, 1ms));
      if (job.spec->is_of_pods()) {
        return Reason{.code = ReasonCode::kBackoff,
                      .text = fmt::format("{}; the next try is in {}",
                                          job.attempts.back().tasks.front().end->message, rounded(left))};
      }
      return Reason{.code = ReasonCode::kBackoff,
                    .text = fmt::format("attempt {} failed; retry {} of {} is due in {}", job.attempts.size(),
                                        job.failures, job.spec->retries, rounded(left))};
  }
  return std::nullopt;
}

Reason in_line(const State& state, const Job& job) {
  std::optional<std::string> remark = budget_remark(state, job);
  if (state.scheduler.has_claim(job.id)) remark.reset();
  if (remark && penalty_on(state, job) == WhenSpent::kStop)
    return {.code = ReasonCode::kQuota, .text = std::move(*remark), .detail = ReasonDetail::kBudget};
  Reason reason =
      job.spec->staging.inputs.empty() ? state.scheduler.explain(job) : reason_with_inputs(state, job);
  const bool wants_nodes = reason.code != ReasonCode::kQuota && reason.code != ReasonCode::kDependency &&
                           !state.scheduler.has_claim(job.id);
  if (const std::string pools = wants_nodes ? pool_remark(state, job) : ""; !pools.empty())
    reason.text += "; " + pools;
  if (state.pools.prospects.contains(job.id)) reason.detail = ReasonDetail::kPool;
  if (remark) reason.text += "; " + *remark;
  return reason;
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
    Reason reason = in_line(state, job);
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
                                      counted(array->spec->array->most_running.value_or(0), "element")),
                  .detail = ReasonDetail::kArrayLimit};
  }
  // One element stands in line for them all.
  const auto run = state.arrays.find(array->id);
  const Job& next = run != state.arrays.end() && run->second.queued ? state.job(*run->second.queued) : job;
  Reason reason = in_line(state, next);
  if (job.element && next.id != job.id)
    reason.text = fmt::format("it comes after {}, of which: {}", to_text(next.ref()), reason.text);
  return reason;
}

}  // namespace muster::control
