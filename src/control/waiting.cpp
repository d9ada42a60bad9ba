#include "control/waiting.h"

#include <fmt/core.h>

#include "control/arrays.h"
#include "control/budgets.h"
#include "control/dependencies.h"
#include "control/fetches.h"
#include "control/job_commands.h"
#include "control/pipelines.h"
#include "control/pool_choice.h"

namespace muster::control {
namespace {

Timer retry_timer(const Job& job, Instant at) {
  return {.at = at, .kind = Timer::Kind::kRetry, .job = job.id};
}

void set_ageing_timer(State& state, const Job& job) {
  if (const std::optional<Instant> at = state.scheduler.next_ageing(job))
    state.timers.insert({.at = *at, .kind = Timer::Kind::kAgeing, .job = job.id});
}

}  // namespace

Gate gate_of(const Job& job) {
  if (job.hold) return Gate::kHeld;
  if (!job.waiting_for.empty() || job.unmet) return Gate::kDependency;
  if (job.not_before) return Gate::kBegin;
  if (job.retry_at) return Gate::kBackoff;
  return job.is_deferred() ? Gate::kDeferred : Gate::kOpen;
}

void track(State& state, const Job& job) {
  ++state.live;
  ++state.live_in_queue[job.spec->queue];
  if (!job.element) {
    absl::btree_set<JobId>& own = state.live_of_user[job.owner.name];
    own.insert(own.end(), job.id);
  }
  if (job.spec->max_wait && !job.element)
    state.last_chances.emplace(job.submit + *job.spec->max_wait, job.id);
  for (const Awaited& other : job.waiting_for) state.dependents[other.job].push_back(job.id);
  if (job.not_before)
    state.timers.insert({.at = *job.not_before, .kind = Timer::Kind::kBegin, .job = job.id});
  if (job.spec->within_for && !job.element)
    state.timers.insert(
        {.at = job.submit + *job.spec->within_for, .kind = Timer::Kind::kRelax, .job = job.id});
  if (job.spec->near && !job.element && state.jobs.find(*job.spec->near) != nullptr)
    state.dependents[*job.spec->near].push_back(job.id);
  if (job.retry_at) state.timers.insert(retry_timer(job, *job.retry_at));
  if (job.array) state.arrays.try_emplace(job.id);
  if (job.element) state.arrays.at(job.element->array).live.insert(job.id);
}

void reconsider(State& state, JobId id) {
  const Job& job = state.job(id);
  const bool ready = job.state == JobState::kPending && gate_of(job) == Gate::kOpen;
  state.deferrals.stir();
  state.pools.review.stir();
  if (job.state == JobState::kPending && gate_of(job) == Gate::kDeferred) {
    state.deferred.insert(id);
  } else {
    state.deferred.erase(id);
  }
  if (job.array) {
    feed_array(state, id);
  } else if (job.element) {
    mark_ready(state, job, ready);
    feed_array(state, job.element->array);
  } else if (ready) {
    stand_in_line(state, id);
  } else {
    state.scheduler.withdraw(id);
  }
}

void stand_in_line(State& state, JobId id, std::int64_t stands_for) {
  const WhenSpent penalty = penalty_on(state, state.job(id));
  if (penalty == WhenSpent::kStop) return;
  // On record, so that a restart and a forecast find it in the same place.
  if (const std::optional<Duration> left = state.scheduler.guess_for_line(state.job(id)))
    state.edit(id).expected_left = left;
  const Job& job = state.job(id);
  state.scheduler.enqueue(job, stands_for, terms_for(state, job, penalty));
  set_ageing_timer(state, job);
}

sched::Terms terms_for(State& state, const Job& job, WhenSpent penalty) {
  if (const Instant at = at_risk_from(state, job); at > state.now && at != Instant::max())
    state.timers.insert({.at = at, .kind = Timer::Kind::kTerms, .job = job.submission()});
  return {.is_last = penalty == WhenSpent::kServeLast, .shut_pools = shut_pools(state, job)};
}

// The timer of a job that has started or ended since is left to fire for nothing.
void age(State& state, JobId id) {
  const Job* job = state.jobs.find(id);
  if (job == nullptr || job->state != JobState::kPending) return;
  state.scheduler.rerank(*job);
  set_ageing_timer(state, *job);
}

void end_job(State& state, JobId id, JobState final_state, Instant at) {
  Job& job = state.edit(id);
  invariant(job.live_attempt() == nullptr && !job.ended(), "a job ends once, after its attempt");
  if (job.retry_at) state.timers.erase(retry_timer(job, *job.retry_at));
  job.state = final_state;
  job.end = at;
  job.hold.reset();
  job.retry_at.reset();
  job.waiting_for.clear();
  job.unmet.reset();
  job.not_before.reset();
  job.cancelling = false;
  if (--state.live_in_queue.at(job.spec->queue) == 0) state.live_in_queue.erase(job.spec->queue);
  --state.live;
  state.live_of_user[job.owner.name].erase(id);
  if (job.spec->max_wait) state.last_chances.erase({job.submit + *job.spec->max_wait, id});
  if (!job.attempts.empty()) state.scheduler.learn_from(job);
  state.just_ended.push_back(id);
  state.workflows.note_news_of(job);
  if (!job.element) abandon_fetches(state, job);
  if (job.array) {
    state.arrays.erase(id);
    state.deferred.erase(id);
  } else {
    reconsider(state, id);
  }
}

bool cancel_if_left_alone(State& state, JobId id) {
  const Job& job = state.job(id);
  if (!job.spec->near || job.live_attempt() != nullptr) return false;
  if (const Job* other = state.jobs.find(*job.spec->near); other != nullptr && !other->ended()) return false;
  const std::string why = fmt::format("it was to run near job {}, which has ended", to_text(*job.spec->near));
  if (job.array && job.array->running + job.array->ended() == job.spec->array->size()) return true;
  if (job.array) state.edit(id).message = why;
  for (const JobId each : state.job(id).array ? abandon_array(state, id) : std::vector{id}) {
    if (state.job(each).state == JobState::kPending) cancel_job(state, each, why, {});
  }
  return true;
}

void settle(State& state) {
  for (; !state.just_started.empty(); state.just_started.pop_front())
    tell_dependents(state, state.just_started.front());
  while (!state.just_ended.empty()) {
    const JobId id = state.just_ended.front();
    state.just_ended.pop_front();
    if (state.job(id).element) {
      count_ended_element(state, id);
    } else if (state.job(id).spec->part_of.pipeline) {
      count_ended_member(state, id);
    }
    tell_dependents(state, id);
  }
}

}  // namespace muster::control
