#include "control/budgets.h"

#include <fmt/core.h>

#include <algorithm>

#include "control/waiting.h"
#include "model/text.h"

namespace muster::control {
namespace {

bool is_same_budget(const BudgetStatus& a, const BudgetStatus& b) {
  return std::tie(a.queue, a.user, a.per, a.is_money) == std::tie(b.queue, b.user, b.per, b.is_money);
}

// Without the elements of arrays, by id.
std::vector<JobId> jobs_under(const State& state, const BudgetStatus& budget) {
  std::vector<JobId> found;
  for (const auto& [user, jobs] : state.live_of_user) {
    if (!budget.user.empty() && user != budget.user) continue;
    std::ranges::copy_if(jobs, std::back_inserter(found), [&](JobId id) {
      const Queue* queue = state.policy->find_queue(state.job(id).spec->queue);
      return budget.queue.empty() || (queue != nullptr && queue->is_within(budget.queue));
    });
  }
  std::ranges::sort(found);
  return found;
}

WhenSpent penalty_of(const BudgetStatus& budget, const Job& job) {
  // It was stopped only on the promise of another place.
  const std::optional<Outcome> last = job.attempts.empty() ? std::nullopt : job.attempts.back().outcome;
  const bool is_moving = last == Outcome::kMoved || last == Outcome::kResized;
  return budget.state == BudgetState::kSpent && !is_moving ? budget.when_spent : WhenSpent::kWarn;
}

}  // namespace

void open_purses(State& state) {
  std::vector<BudgetStatus> known = state.purses.all(state.now);
  state.purses = {};
  if (state.config().budgets.empty()) return;
  state.purses =
      Purses(state.policy, state.spending.all(state.now + state.config().calendar_offset), state.now);
  const JobTable::Snapshot jobs = state.jobs.snapshot();
  for (JobPtr job = jobs.next({}); job; job = jobs.next(job->id)) {
    if (job->live_attempt() != nullptr) state.purses.begin(*job, state.now);
  }
  std::erase_if(known, [](const BudgetStatus& status) { return status.state == BudgetState::kOpen; });
  for (Purses::Change& change : state.purses.review(state.now)) {
    const auto was_told = [&](const BudgetStatus& before) {
      return is_same_budget(before, change.status) && before.state >= change.status.state;
    };
    if (std::ranges::none_of(known, was_told)) state.budget_news.push_back(std::move(change.status));
  }
}

void settle_attempt(State& state, const Job& job, Instant end) {
  const Attempt& attempt = job.attempts.back();
  const Duration offset = state.config().calendar_offset;
  state.purses.end(job, end, state.now);
  for (const Holding& holding : holdings_of(attempt))
    state.spending.add(attempt.queue_path, job.owner.name, holding, attempt.start + offset,
                       holding.until.value_or(end) + offset, state.now + offset);
}

void line_up_anew(State& state, JobId id) {
  const Job* job = state.jobs.find(id);
  if (job == nullptr || job->ended() || job->live_attempt() != nullptr) return;
  const auto array = state.arrays.find(id);
  const std::optional<JobId> next = array == state.arrays.end() ? id : array->second.queued;
  if (!next) return;
  const WhenSpent penalty = penalty_on(state, state.job(*next));
  if (penalty != WhenSpent::kStop &&
      state.scheduler.terms_of(*next) == terms_for(state, state.job(*next), penalty))
    return;
  // Others are being stopped for it, which must not be for nothing.
  if (state.scheduler.has_claim(*next)) {
    state.timers.insert({.at = state.now + 1s, .kind = Timer::Kind::kTerms, .job = id});
    return;
  }
  state.scheduler.withdraw(*next);
  if (array != state.arrays.end()) array->second.queued.reset();
  reconsider(state, id);
}

void review_budgets(State& state) {
  for (auto& [before, status] : state.purses.review(state.now)) {
    if (std::max(before, status.state) == BudgetState::kSpent && status.when_spent != WhenSpent::kWarn) {
      for (const JobId id : jobs_under(state, status)) line_up_anew(state, id);
    }
    if (status.state > before) state.budget_news.push_back(std::move(status));
  }
}

WhenSpent penalty_on(const State& state, const Job& job) {
  const std::optional<BudgetStatus> budget = state.purses.gravest_for(job, state.now);
  return budget ? penalty_of(*budget, job) : WhenSpent::kWarn;
}

std::optional<std::string> budget_remark(const State& state, const Job& job) {
  const std::optional<BudgetStatus> budget = state.purses.gravest_for(job, state.now);
  if (!budget) return std::nullopt;
  const WhenSpent penalty = penalty_of(*budget, job);
  if (penalty == WhenSpent::kWarn) return budget->text();
  return fmt::format("{}, so the job {} until that is raised, or begins anew in {}", budget->text(),
                     penalty == WhenSpent::kStop ? "can't start" : "is served last",
                     rounded(std::max<Duration>(budget->until - state.now, 1s)));
}

}  // namespace muster::control
