#include "control/attempts.h"

#include <fmt/core.h>

#include <algorithm>
#include <span>
#include <utility>

#include "control/arrays.h"
#include "control/blame.h"
#include "control/budgets.h"
#include "control/waiting.h"
#include "model/text.h"

namespace muster::control {
namespace {

TaskId task_id(const Job& job, int rank) {
  return {.job = job.id, .attempt = static_cast<int>(job.attempts.size()), .rank = rank};
}

std::vector<Timer> timers_of(const Job& job) {
  const Attempt& attempt = job.attempts.back();
  std::vector<Timer> timers;
  if (const std::optional<Instant> limit = job.limit_at())
    timers.push_back({.at = *limit, .kind = Timer::Kind::kTimeLimit, .job = job.id});
  if (attempt.leave_by)
    timers.push_back({.at = *attempt.leave_by - job.spec->stop_grace(),
                      .kind = Timer::Kind::kLeaveBooking,
                      .job = job.id});
  return timers;
}

void register_attempt(State& state, const Job& job) {
  const Attempt& attempt = job.attempts.back();
  if (!job.spec->is_of_pods()) state.ports.hold(attempt.master_address, attempt.master_port);
  for (const int port : attempt.ports) state.ports.hold(attempt.master_address, port);
  state.scheduler.hold(job);
  for (const Timer& timer : timers_of(job)) state.timers.insert(timer);
  for (int rank = 0; const Task& task : attempt.tasks)
    state.nodes.at(task.node).tasks.insert(task_id(job, rank++));
}

void release_attempt(State& state, const Job& job) {
  const Attempt& attempt = job.attempts.back();
  settle_attempt(state, job, attempt.end.value_or(attempt.start));
  state.scheduler.release(job.id);
  if (!job.spec->is_of_pods()) state.ports.release(attempt.master_address, attempt.master_port);
  for (const int port : attempt.ports) state.ports.release(attempt.master_address, port);
  state.workflows.note_news_of(job);
  for (const Timer& timer : timers_of(job)) state.timers.erase(timer);
  for (int rank = 0; const Task& task : attempt.tasks) {
    NodeState& slot = state.nodes.at(task.node);
    slot.tasks.erase(task_id(job, rank++));
    slot.last_used = state.now;
    if (slot.node->drain && slot.tasks.empty()) state.rolls.to_tend.insert(task.node);
  }
  if (job.element) count_running(state, job, -1);
}

Outcome outcome_for(Ending cause) {
  if (is_hardwares_fault(cause)) return Outcome::kNodeFailed;
  return cause == Ending::kTimedOut ? Outcome::kTimeout : Outcome::kFailed;
}

// Whether its last so many attempts all pass the test.
template <class Test>
bool keeps_on(const Job& job, std::size_t times, Test test) {
  return job.attempts.size() >= times && std::ranges::all_of(std::span(job.attempts).last(times), test);
}

// A job that stalls each time without saving anything would hold its GPUs for ever.
bool restarts_after_stall(const Job& job) {
  constexpr std::size_t kStallsInVain = 3;
  const auto was_in_vain = [](const Attempt& attempt) {
    return attempt.was_stopped_for_stalling() && !attempt.saved;
  };
  return job.spec->stall_action() == OnStall::kRestart && job.spec->may_run_again() &&
         !keeps_on(job, kStallsInVain, was_in_vain);
}

// The checks before a job see who it is. If they refuse it everywhere, it would drain node after node.
void hold_if_always_refused(Job& job) {
  constexpr std::size_t kRefusals = 3;
  const auto was_refused = [](const Attempt& attempt) {
    return attempt.deciding_task().end->cause == Ending::kCheckFailed;
  };
  if (!job.hold && keeps_on(job, kRefusals, was_refused))
    job.hold = Hold{
        .by = fmt::format("muster, since a check has failed before each of its last {} attempts", kRefusals)};
}

void requeue(State& state, Job& job, std::optional<Duration> delay) {
  job.state = JobState::kPending;
  if (cancel_if_left_alone(state, job.id)) return;
  if (delay) {
    job.retry_at = state.now + *delay;
    state.timers.insert({.at = *job.retry_at, .kind = Timer::Kind::kRetry, .job = job.id});
  }
  reconsider(state, job.id);
}

// An attempt of which no node has been told yet is simply undone. Only once in a batch, so that this can't go
// round for ever.
bool take_back(State& state, Job& job) {
  const auto is_its_start = [&](const Effect& effect) {
    return effect.task.job == job.id && effect.task.attempt == std::ssize(job.attempts) &&
           std::holds_alternative<StartTask>(effect.order);
  };
  const bool is_unsent =
      job.attempts.back().start == state.now && std::ranges::any_of(state.effects, is_its_start);
  if (job.element || !is_unsent || !state.taken_back.insert(job.id).second) return false;
  std::erase_if(state.effects, is_its_start);
  release_attempt(state, job);
  job.attempts.pop_back();
  requeue(state, job, std::nullopt);
  return true;
}

void retry_or_fail(State& state, Job& job, bool may_retry) {
  if (may_retry && ++job.failures <= job.spec->retries) {
    requeue(state, job, backoff(job.spec->retry_delay, job.failures));
    return;
  }
  job.message = failure_message(job.attempts.back());
  end_job(state, job.id, JobState::kFailed, *job.attempts.back().end);
}

bool has_lost_a_node(const Attempt& attempt) {
  const bool was_reclaimed =
      attempt.outcome == Outcome::kPreempted && attempt.displaced && attempt.displaced->claim == Claim::kSpot;
  return attempt.outcome == Outcome::kNodeFailed || was_reclaimed;
}

void finish_attempt(State& state, Job& job) {
  Attempt& attempt = job.attempts.back();
  judge(attempt, *job.spec);
  Instant end = attempt.start;
  for (const Task& task : attempt.tasks) end = std::max(end, task.end->at);
  attempt.end = end;
  state.ended_attempts.push_back(task_id(job, 0));
  while (!attempt.steps.empty()) close_step(state, job, 0, {.cause = Ending::kStopped, .at = end});
  if (has_lost_a_node(attempt) && attempt.stop) state.scheduler.keep_what_is_left(job.id);
  release_attempt(state, job);
  if (const auto since = std::exchange(attempt.suspended, std::nullopt))
    attempt.suspended_for += std::max<Duration>(end - *since, 0s);

  keep_score(state, job);
  hold_if_always_refused(job);
  const bool has_stalled = attempt.outcome == Outcome::kFailed && attempt.was_stopped_for_stalling();

  if (job.cancelling) {
    end_job(state, job.id, JobState::kCancelled, end);
  } else if (attempt.outcome == Outcome::kCompleted) {
    end_job(state, job.id, JobState::kCompleted, end);
  } else if (attempt.outcome == Outcome::kRequeued && job.spec->is_of_pods()) {
    requeue(state, job, backoff(1s, static_cast<int>(job.attempts.size())));
  } else if (attempt.outcome == Outcome::kRequeued || (has_stalled && restarts_after_stall(job))) {
    requeue(state, job, std::nullopt);
  } else if (attempt.outcome == Outcome::kNodeFailed || is_displacement(attempt.outcome)) {
    // A pod runs once. Its controller makes others, and those are a new job.
    if (!job.spec->may_run_again() || job.spec->is_of_pods()) {
      job.message = attempt.outcome == Outcome::kPreempted
                        ? "preempted: " + attempt.displaced.value_or(Displacement{}).text
                        : failure_message(attempt);
      end_job(state, job.id, JobState::kCancelled, end);
    } else {
      requeue(state, job, std::nullopt);
    }
  } else if (attempt.outcome == Outcome::kTimeout) {
    job.message = fmt::format("reached its time limit of {}", to_text(job.spec->time.value_or(Duration{})));
    end_job(state, job.id, JobState::kTimeout, end);
  } else {
    retry_or_fail(state, job, /*may_retry=*/!has_stalled);
  }
}

bool fails_its_job(const Attempt& attempt, const JobSpec& spec, int rank) {
  const Task& task = attempt.tasks[rank];
  if (task.end->succeeded() || task.end->cause == Ending::kReplaced) return false;
  if (spec.groups[task.group].ends_job != EndsJob::kNever || task.end->cause == Ending::kTimedOut)
    return true;
  return std::ranges::none_of(attempt.tasks,
                              [](const Task& other) { return !other.end || other.end->succeeded(); });
}

bool completes_its_job(const Attempt& attempt, const JobSpec& spec, int rank) {
  const int group = attempt.tasks[rank].group;
  return spec.groups[group].ends_job == EndsJob::kAlways &&
         std::ranges::all_of(attempt.tasks,
                             [&](const Task& task) { return task.group != group || task.end; });
}

}  // namespace

void note_who_pays(const State& state, Job& job) {
  Attempt& attempt = job.attempts.back();
  if (!attempt.queue_path.empty()) return;
  attempt.queue_path = state.policy->path_of(job.spec->queue);
  attempt.project = job.spec->project;
  for (Task& task : attempt.tasks) {
    if (task.gpus != GpuSet{}) task.gpu_type = state.nodes.at(task.node).node->hardware.gpu_type;
    if (const Pool* pool = state.policy->pool_of(task.node); pool != nullptr && pool->is_rented())
      task.pool = pool->name;
  }
}

void start_attempt(State& state, sched::Start start) {
  Job& job = state.edit(start.job);
  invariant(job.state == JobState::kPending && gate_of(job) == Gate::kOpen, "only a job in line starts");
  const std::string& address = state.nodes.at(start.tasks.front().node).node->address;
  const std::uint64_t seed = state.now.time_since_epoch().count() + (std::to_underlying(job.id) << 20);
  const std::vector<int> ports = state.ports.pick(
      address, state.config().ports, seed, job.spec->is_of_pods() ? 0 : job.spec->ports.value_or(0) + 1);
  state.workflows.note_news_of(job);
  job.state = JobState::kRunning;
  job.expected_left.reset();
  job.attempts.push_back({.start = state.now,
                          .fills = std::move(start.fills),
                          .leave_by = start.leave_by,
                          .master_address = address,
                          .master_port = ports.empty() ? 0 : ports.back(),
                          .ports = {ports.begin(), ports.end() - (ports.empty() ? 0 : 1)},
                          .tasks = std::move(start.tasks),
                          .extent = std::move(start.extent)});
  note_who_pays(state, job);
  register_attempt(state, job);
  state.purses.begin(job, state.now);
  order_all(state, job, StartTask{});
  for (const JobId started : {job.id, job.submission()}) {
    if (state.dependents.contains(started)) state.just_started.push_back(started);
  }
  if (job.element) {
    count_running(state, job, +1);
    reconsider(state, job.id);
  }
}

void fail_unstarted(State& state, JobId id, const std::string& node, TaskEnd end) {
  Job& job = state.edit(id);
  end.at = state.now;
  job.attempts.push_back({.start = state.now,
                          .end = state.now,
                          .outcome = Outcome::kFailed,
                          .failed_rank = 0,
                          .tasks = {{.node = node, .end = std::move(end)}}});
  retry_or_fail(state, job, /*may_retry=*/true);
}

Stop usual_stop(const Job& job, Outcome outcome) {
  const bool is_planned =
      is_displacement(outcome) || outcome == Outcome::kRequeued || outcome == Outcome::kTimeout;
  return {.outcome = outcome,
          .signal = job.spec->stop_signal,
          .grace = job.spec->stop_grace(),
          .saves_first = is_planned && job.spec->checkpoint_signal};
}

StopTask order_for(const Stop& stop) {
  return {.signal = stop.signal, .grace = stop.grace, .saves_first = stop.saves_first};
}

void note_halt(Attempt& attempt, Instant at) {
  attempt.halted = std::max(attempt.start, std::min(attempt.halted.value_or(at), at));
}

void displace(State& state, JobId id, Displacement why) {
  Job& job = state.edit(id);
  if (take_back(state, job)) return;
  const bool is_move = why.claim == Claim::kMove || why.claim == Claim::kHealth;
  Outcome outcome = is_move ? Outcome::kMoved : Outcome::kPreempted;
  if (why.nodes) outcome = Outcome::kResized;
  job.attempts.back().displaced = std::move(why);
  stop_attempt(state, id, usual_stop(job, outcome));
}

void leave_booking(State& state, JobId id) {
  const Attempt& attempt = state.job(id).attempts.back();
  const auto booking = std::ranges::find(state.bookings, attempt.leave_by, &Booking::start);
  if (attempt.stop) return;
  if (booking != state.bookings.end()) {
    displace(state, id,
             {.claim = Claim::kBooking,
              .text = fmt::format("it was using room of the reservation '{}', which was about to begin",
                                  booking->name)});
    return;
  }
  // The booking has been deleted, so the job may stay.
  state.scheduler.release(id);
  Job& job = state.edit(id);
  job.attempts.back().leave_by.reset();
  state.scheduler.hold(job);
}

void restore_attempt(State& state, const Job& job) { register_attempt(state, job); }

void stop_attempt(State& state, JobId id, const Stop& stop) {
  Job& job = state.edit(id);
  Attempt& attempt = job.attempts.back();
  if (attempt.stop && attempt.stop->grace <= stop.grace && attempt.stop->signal == stop.signal) return;
  const Outcome outcome = attempt.stop.value_or(stop).outcome;
  attempt.stop = stop;
  attempt.stop->outcome = outcome;
  note_halt(attempt, state.now);
  state.scheduler.note_stop(job);
  state.workflows.note_news_of(job);
  order_all(state, job, order_for(stop));
}

void rehold(State& state, JobId id, const std::function<void(Job&)>& change) {
  for (const Timer& timer : timers_of(state.job(id))) state.timers.erase(timer);
  state.scheduler.release(id);
  Job& job = state.edit(id);
  change(job);
  state.scheduler.hold(job);
  for (const Timer& timer : timers_of(job)) state.timers.insert(timer);
}

void retime(State& state, JobId id, const std::function<void(Job&)>& change) {
  rehold(state, id, [&](Job& job) {
    change(job);
    job.attempts.back().retimed = true;
  });
  order_all(state, state.job(id), RetimeTask{});
}

void order_task(State& state, const Job& job, int rank, const Effect::Order& order) {
  const Task& task = job.attempts.back().tasks[rank];
  if (!task.end) state.effects.push_back({.node = task.node, .task = task_id(job, rank), .order = order});
}

void order_all(State& state, const Job& job, const Effect::Order& order) {
  for (int rank = 0; rank < std::ssize(job.attempts.back().tasks); ++rank)
    order_task(state, job, rank, order);
}

void close_step(State& state, Job& job, std::size_t position, TaskEnd end) {
  std::vector<Step>& steps = job.attempts.back().steps;
  Step& step = steps[position];
  if (step.cancelled) end.cause = Ending::kStopped;
  step.end = std::move(end);
  state.ended_steps.push_back(
      {.job = job.id, .attempt = static_cast<int>(job.attempts.size()), .step = std::move(step)});
  steps.erase(steps.begin() + static_cast<std::ptrdiff_t>(position));
}

void end_task(State& state, const TaskId& task, TaskEnd end) {
  Job& job = state.edit(task.job);
  Attempt& attempt = job.attempts.back();
  end.at = std::clamp(end.at, attempt.start, std::max(attempt.start, state.now));
  if (attempt.result && task.rank == 0 && end.cause == Ending::kStopped) {
    end.cause = attempt.stop->signal == Signal::kKill && !job.cancelling ? Ending::kExited : end.cause;
    end.exit_code = attempt.result->exit_code;
    end.signal = attempt.result->signal;
    end.message = attempt.result->message;
  }
  const TaskEnd& recorded = attempt.tasks[task.rank].end.emplace(std::move(end));
  if (!attempt.stop && fails_its_job(attempt, *job.spec, task.rank)) {
    attempt.failed_rank = task.rank;
    note_halt(attempt, recorded.at);
    stop_attempt(state, job.id, usual_stop(job, outcome_for(recorded.cause)));
  } else if (job.spec->runs_on != RunsOn::kAll && !attempt.stop) {
    stop_attempt(state, job.id, {.outcome = Outcome::kCompleted, .signal = Signal::kKill});
  } else if (!attempt.stop && completes_its_job(attempt, *job.spec, task.rank)) {
    attempt.last_word = task.rank;
    stop_attempt(state, job.id, usual_stop(job, Outcome::kCompleted));
  }
  if (std::ranges::all_of(attempt.tasks, [](const Task& member) { return member.end.has_value(); })) {
    finish_attempt(state, job);
  } else if (job.spec->is_of_pods() && !attempt.stop) {
    rehold(state, job.id, [&](Job& rest) { rest.attempts.back().tasks[task.rank].is_freed = true; });
    state.purses.free(job, attempt.tasks[task.rank], state.now);
  }
}

bool is_live(const State& state, const std::string& node, const TaskId& task) {
  const Job* job = state.jobs.find(task.job);
  const Task* found = job == nullptr ? nullptr : job->find_task(task);
  return found != nullptr && found->node == node && !found->end;
}

Duration backoff(Duration retry_delay, int failures) {
  const Duration longest = std::max<Duration>(retry_delay, 10min);
  return std::min(retry_delay * (1 << std::min(failures - 1, 20)), longest);
}

}  // namespace muster::control
