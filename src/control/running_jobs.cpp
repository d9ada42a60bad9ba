#include "control/running_jobs.h"

#include <fmt/core.h>

#include <algorithm>

#include "control/attempts.h"
#include "control/job_commands.h"
#include "control/pods.h"
#include "control/step_layout.h"
#include "model/limits.h"

namespace muster::control {
namespace {

Result<JobId> find_running(const State& state, const JobRef& ref, const Actor& actor) {
  const Result<const Job*> job = find_own(state, ref, actor);
  MUSTER_TRY(job);
  MUSTER_TRY(check_has_agents(**job));
  if ((*job)->live_attempt() != nullptr) return (*job)->id;
  return fail(ErrorCode::kConflict, fmt::format("job {} is not running", to_text(ref)),
              (*job)->array && !ref.index ? "it is an array, so name one of its elements" : "");
}

// The job, or those elements of the array that run.
Result<std::vector<JobId>> all_running(const State& state, const JobRef& ref, const Actor& actor) {
  const Result<const Job*> job = find_own(state, ref, actor);
  MUSTER_TRY(job);
  MUSTER_TRY(check_has_agents(**job));
  std::vector<JobId> running;
  if (const auto array = state.arrays.find(ref.id); array != state.arrays.end() && !ref.index) {
    std::ranges::copy_if(array->second.live, std::back_inserter(running),
                         [&](JobId element) { return state.job(element).live_attempt() != nullptr; });
  } else if ((*job)->live_attempt() != nullptr) {
    running.push_back((*job)->id);
  }
  if (running.empty()) return fail(ErrorCode::kConflict, fmt::format("job {} is not running", to_text(ref)));
  return running;
}

// Where it is among the live steps of the job's latest attempt.
std::optional<std::size_t> position_of(const Job& job, const StepRef& ref) {
  const Attempt* attempt = job.live_attempt();
  if (attempt == nullptr || ref.attempt.value_or(std::ssize(job.attempts)) != std::ssize(job.attempts))
    return std::nullopt;
  const auto step = std::ranges::find(attempt->steps, ref.step, &Step::number);
  return step == attempt->steps.end() ? std::nullopt : std::optional(step - attempt->steps.begin());
}

std::unexpected<Error> no_such_step(const JobRef& job, int step) {
  return fail(ErrorCode::kNotFound, fmt::format("job {} runs no step {}", to_text(job), step));
}

void order_step(State& state, const Job& job, const Step& step, const SignalOrder& order) {
  for (const StepPart& part : step.parts) order_task(state, job, part.rank, order);
}

// Or its GPUs would go to the next step while its tasks still run.
Result<> check_stop_has_arrived(const State& state, const Attempt& attempt, std::size_t step) {
  if (!attempt.steps[step].cancelled) return {};
  for (const StepPart& part : attempt.steps[step].parts) {
    const Task& task = attempt.tasks[part.rank];
    if (!task.end && state.nodes.at(task.node).node->presence != Presence::kUp)
      return fail(ErrorCode::kUnavailable,
                  fmt::format("node {} is away, and has yet to stop the step", task.node));
  }
  return {};
}

}  // namespace

Result<JobId> signal(State& state, const JobRef& ref, const Actor& actor, const SignalOrder& order) {
  const Result<std::vector<JobId>> running = all_running(state, ref, actor);
  MUSTER_TRY(running);
  for (const JobId id : *running) {
    const Job& job = state.job(id);
    if (job.attempts.back().suspended)
      return fail(ErrorCode::kConflict, fmt::format("job {} is suspended", to_text(job.ref())),
                  "it can only be resumed or cancelled");
  }
  for (const JobId id : *running) {
    const Job& job = state.job(id);
    if (!order.step) {
      order_all(state, job, order);
    } else if (const std::optional<std::size_t> at = position_of(job, {.step = *order.step})) {
      order_step(state, job, job.attempts.back().steps[*at], order);
    } else if (running->size() == 1) {
      return no_such_step(ref, *order.step);
    }
  }
  return record_of(state, ref)->id;
}

Result<JobId> requeue(State& state, const JobRef& ref, const Actor& actor, bool and_hold) {
  const Result<std::vector<JobId>> running = all_running(state, ref, actor);
  MUSTER_TRY(running);
  if (!state.job(running->front()).spec->may_run_again()) {
    return fail(ErrorCode::kConflict, fmt::format("job {} was submitted to run only once", to_text(ref)),
                "cancel it, and submit it anew");
  }
  for (const JobId id : *running) {
    Job& job = state.edit(id);
    if (job.cancelling) continue;
    const bool by_admin = actor.user.uid != job.owner.uid;
    if (and_hold && (!job.hold || by_admin)) job.hold = Hold{.by = actor.user.name, .by_admin = by_admin};
    // A job often asks for this as it is being stopped at its limit, or after a rank has failed.
    std::optional<Stop>& stop = job.attempts.back().stop;
    if (!stop) stop_attempt(state, id, usual_stop(job, Outcome::kRequeued));
    if (!is_displacement(stop->outcome)) stop->outcome = Outcome::kRequeued;
  }
  return record_of(state, ref)->id;
}

Result<JobId> finish(State& state, const JobRef& ref, const Actor& actor, TaskEnd result) {
  const Result<const Job*> found = find_own(state, ref, actor);
  MUSTER_TRY(found);
  const JobId id = (*found)->id;
  if ((*found)->spec->runs_on != RunsOn::kNone) {
    return fail(ErrorCode::kConflict, fmt::format("job {} ends with its own program", to_text(ref)),
                "cancel it instead");
  }
  if ((*found)->ended()) return id;
  MUSTER_TRY(find_running(state, ref, actor));
  Attempt& attempt = state.edit(id).attempts.back();
  if (attempt.result) return id;
  const Outcome outcome = result.succeeded() ? Outcome::kCompleted : Outcome::kFailed;
  attempt.result = std::move(result);
  if (!attempt.stop) stop_attempt(state, id, {.outcome = outcome, .signal = Signal::kKill});
  return id;
}

Result<JobId> set_suspended(State& state, const JobRef& ref, const Actor& actor, bool suspended) {
  if (!actor.admin) {
    return fail(ErrorCode::kForbidden,
                "only its queue's managers or an administrator may suspend a job, or resume it",
                "a suspended job keeps its room beyond its time limit");
  }
  const Result<std::vector<JobId>> running = all_running(state, ref, actor);
  MUSTER_TRY(running);
  for (const JobId id : *running) {
    const Attempt& now = state.job(id).attempts.back();
    if (now.stop || now.suspended.has_value() == suspended) continue;
    retime(state, id, [&](Job& job) {
      Attempt& attempt = job.attempts.back();
      attempt.suspended_for += state.now - attempt.suspended.value_or(state.now);
      attempt.suspended = suspended ? std::optional(state.now) : std::nullopt;
    });
  }
  return record_of(state, ref)->id;
}

Result<Step> start_step(State& state, const JobRef& ref, const Actor& actor, const StepRequest& request) {
  const Result<JobId> id = find_running(state, ref, actor);
  MUSTER_TRY(id);
  const Attempt& before = state.job(*id).attempts.back();
  const auto same = std::ranges::find(before.steps, request.key, &Step::key);
  if (!request.key.empty() && same != before.steps.end()) return *same;
  if (before.stop) return fail(ErrorCode::kNotFound, fmt::format("job {} is ending", to_text(ref)));
  if (before.suspended) return fail(ErrorCode::kConflict, fmt::format("job {} is suspended", to_text(ref)));
  if (before.steps.size() >= limits::kLiveSteps)
    return fail(ErrorCode::kConflict,
                fmt::format("a job may run up to {} steps at once", limits::kLiveSteps));
  Result<std::vector<StepPart>> parts = lay_out_step(before, request);
  MUSTER_TRY(parts);
  Attempt& attempt = state.edit(*id).attempts.back();
  return attempt.steps.emplace_back(Step{.number = attempt.steps_started++,
                                         .name = request.name,
                                         .key = request.key,
                                         .start = state.now,
                                         .overlap = request.overlap,
                                         .parts = std::move(*parts)});
}

Result<JobId> end_step(State& state, const JobRef& ref, const Actor& actor, const StepRef& step,
                       TaskEnd end) {
  const Result<const Job*> found = find_own(state, ref, actor);
  MUSTER_TRY(found);
  const JobId id = (*found)->id;
  if (const std::optional<std::size_t> at = position_of(**found, step)) {
    MUSTER_TRY(check_stop_has_arrived(state, (*found)->attempts.back(), *at));
    end.at = state.now;
    close_step(state, state.edit(id), *at, std::move(end));
  }
  return id;
}

Result<JobId> cancel_step(State& state, const JobRef& ref, const Actor& actor, const StepRef& step,
                          const CancelOptions& options) {
  const Result<JobId> id = find_running(state, ref, actor);
  MUSTER_TRY(id);
  const std::optional<std::size_t> at = position_of(state.job(*id), step);
  if (!at) return no_such_step(ref, step.step);
  // Its programs have had the job's signal, and a second one could spoil a checkpoint.
  if (state.job(*id).attempts.back().stop && !options.grace) return id;
  Job& job = state.edit(*id);
  Step& live = job.attempts.back().steps[*at];
  live.cancelled = true;
  order_step(state, job, live,
             {.signal = options.signal.value_or(job.spec->stop_signal),
              .step = live.number,
              .grace = options.grace.value_or(job.spec->stop_grace())});
  return id;
}

void note_stall(State& state, JobId id, int attempt, std::optional<Stall> stall) {
  const Job* found = state.jobs.find(id);
  const Attempt* live = found == nullptr ? nullptr : found->live_attempt();
  if (live == nullptr || live->stop || std::ssize(found->attempts) != attempt) return;
  Job& job = state.edit(id);
  job.attempts.back().stall = stall;
  if (stall && stall->stopped) stop_attempt(state, id, usual_stop(job, Outcome::kFailed));
}

}  // namespace muster::control
