#include "control/job_commands.h"

#include <fmt/core.h>

#include <algorithm>
#include <memory>
#include <utility>

#include "control/arrays.h"
#include "control/attempts.h"
#include "control/reasons.h"
#include "control/waiting.h"
#include "model/text.h"

namespace muster::control {
namespace {

bool is_unmade(const Job& record, const JobRef& ref) { return ref.index && record.array; }

}  // namespace

JobId materialize(State& state, const JobRef& ref) {
  const Job& record = *record_of(state, ref);
  if (!is_unmade(record, ref)) return record.id;
  const JobId element = make_element(state, ref.id, element_position(record, *ref.index).value());
  reconsider(state, element);
  return element;
}

Result<const Job*> find_own(const State& state, const JobRef& ref, const Actor& actor) {
  const Job* job = record_of(state, ref);
  if (job == nullptr) return fail(ErrorCode::kNotFound, fmt::format("there is no job {}", to_text(ref)));
  MUSTER_TRY(check_owner(*job, ref, actor));
  return job;
}

Result<> check_owner(const Job& job, const JobRef& ref, const Actor& actor) {
  if (actor.admin || job.owner.uid == actor.user.uid) return {};
  return fail(ErrorCode::kForbidden, fmt::format("job {} belongs to {}", to_text(ref), job.owner.name),
              "only its owner, a manager of its queue or an administrator may change it");
}

const Job* record_of(const State& state, const JobRef& ref) {
  const Job* job = state.jobs.find(ref.id);
  if (job == nullptr || !ref.index) return job;
  const auto position = element_position(*job, *ref.index);
  if (!position) return nullptr;
  if (job->array->has_made(*position)) return state.jobs.find(element_id(*job, *position));
  return job->cancelling || job->ended() ? nullptr : job;
}

void cancel_job(State& state, JobId id, const std::string& why, const CancelOptions& options) {
  Job& job = state.edit(id);
  if (!job.cancelling) {
    job.message = why;
    job.cancelled_by = options.by;
  }
  if (job.array) {
    for (const JobId element : abandon_array(state, id)) {
      if (!state.job(element).ended()) cancel_job(state, element, why, options);
    }
  } else if (const Attempt* attempt = job.live_attempt()) {
    job.cancelling = true;
    if (attempt->stop && !options.signal && !options.grace) return;
    stop_attempt(state, id,
                 {.outcome = Outcome::kCancelled,
                  .signal = options.signal.value_or(job.spec->stop_signal),
                  .grace = options.grace.value_or(job.spec->stop_grace())});
  } else {
    end_job(state, id, JobState::kCancelled, state.now);
  }
}

Result<JobId> cancel(State& state, const JobRef& ref, const Actor& actor, const CancelOptions& options) {
  MUSTER_TRY(find_own(state, ref, actor));
  const JobId id = materialize(state, ref);
  if (state.job(id).ended()) return id;
  cancel_job(state, id, "cancelled by " + actor.user.name,
             {.signal = options.signal, .grace = options.grace, .by = actor.user.uid});
  return id;
}

Result<JobId> hold(State& state, const JobRef& ref, const Actor& actor) {
  const auto found = find_own(state, ref, actor);
  MUSTER_TRY(found);
  if ((*found)->ended()) return fail(ErrorCode::kConflict, fmt::format("job {} has ended", to_text(ref)));
  if ((*found)->live_attempt() != nullptr) {
    return fail(ErrorCode::kConflict,
                fmt::format("job {} is running, and only a waiting job can be held", to_text(ref)),
                fmt::format("`muster cancel {}` stops it", to_text(ref)));
  }
  Job& job = state.edit(materialize(state, ref));
  const bool by_admin = actor.admin && actor.user.uid != job.owner.uid;
  if (!job.hold || by_admin) job.hold = Hold{.by = actor.user.name, .by_admin = by_admin};
  reconsider(state, job.id);
  return job.id;
}

namespace {

constexpr std::int64_t kLargestArrayToReleaseInParts = 10'000;  // Each element then needs a record.

bool may_release(const Job& job, const Actor& actor) {
  return !job.hold || !job.hold->by_admin || actor.admin;
}

}  // namespace

Result<JobId> release(State& state, const JobRef& ref, const Actor& actor) {
  const auto found = find_own(state, ref, actor);
  MUSTER_TRY(found);
  const Job& record = **found;
  if (record.ended()) return fail(ErrorCode::kConflict, fmt::format("job {} has ended", to_text(ref)));
  const Job& whole = state.job(record.submission());
  for (const Job* held : {&record, &whole}) {
    if (may_release(*held, actor)) continue;
    return fail(ErrorCode::kForbidden,
                fmt::format("job {} was held by the administrator {}", to_text(ref), held->hold->by),
                "ask an administrator to release it");
  }
  if (whole.hold && (record.element || is_unmade(record, ref))) {
    if (whole.cancelling || whole.spec->array->size() > kLargestArrayToReleaseInParts) {
      return fail(ErrorCode::kConflict, fmt::format("job {} is held with its whole array", to_text(ref)),
                  fmt::format("`muster release {}` releases them all", to_text(whole.id)));
    }
    hand_hold_to_elements(state, whole.id);
  }
  const JobId id = materialize(state, ref);
  std::set<JobId> jobs{id};
  if (state.job(id).array) jobs.insert(state.arrays.at(id).live.begin(), state.arrays.at(id).live.end());
  for (const JobId each : jobs) {
    if (!state.job(each).hold || !may_release(state.job(each), actor)) continue;
    state.edit(each).hold.reset();
    state.edit(each).released = state.now;
    reconsider(state, each);
  }
  return id;
}

Result<JobId> checkpointed(State& state, const JobRef& ref, const Actor& actor) {
  const auto found = find_own(state, ref, actor);
  MUSTER_TRY(found);
  if ((*found)->live_attempt() == nullptr)
    return fail(ErrorCode::kConflict, fmt::format("job {} is not running", to_text(ref)));
  Job& job = state.edit((*found)->id);
  job.attempts.back().saved = state.now;
  state.scheduler.note_save(job);
  // It need not wait for the stop signal any longer.
  if (std::optional<Stop>& stop = job.attempts.back().stop; stop && std::exchange(stop->saves_first, false))
    order_all(state, job, order_for(*stop));
  return job.id;
}

void stop_waiting(State& state, JobId id) {
  const Job* job = state.jobs.find(id);
  if (job == nullptr || job->state != JobState::kPending || !job->attempts.empty()) return;
  // Others are being stopped for it, which must not be for nothing.
  if (state.scheduler.has_claim(id)) {
    state.last_chances.emplace(state.now + 1s, id);
    return;
  }
  const std::string why = reason_for(state, *job).value_or(Reason{}).text;
  cancel_job(state, id,
             fmt::format("it had not started within its max_wait of {}: {}",
                         to_text(job->spec->max_wait.value_or(0s)), why),
             {});
}

}  // namespace muster::control
