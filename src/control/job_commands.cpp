#include "control/job_commands.h"

#include <fmt/core.h>

#include <algorithm>
#include <memory>
#include <utility>

#include "control/arrays.h"
#include "control/attempts.h"
#include "control/waiting.h"
#include "model/text.h"
#include "sched/admission.h"

namespace muster::control {
namespace {

bool is_unmade(const Job& record, const JobRef& ref) { return ref.index && record.array; }

// Requires: record_of finds it.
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

Result<> choose_queue(const Config& config, JobSpec& spec) {
  if (spec.queue.empty()) spec.queue = config.queues.front().name;
  if (std::ranges::count(config.queues, spec.queue, &QueueConfig::name) > 0) return {};
  std::vector<std::string> names;
  names.reserve(config.queues.size());
  for (const QueueConfig& queue : config.queues) names.push_back(queue.name);
  return fail(ErrorCode::kInvalid, "there is no queue " + in_quotes(spec.queue), suggest(spec.queue, names));
}

std::string default_name(const TaskGroup& group) {
  if (group.command.words.empty()) return "script";
  const std::vector<std::string>& words = group.command.words;
  const bool shell_line = words.size() == 3 && words[0].ends_with("sh") && words[1] == "-c";
  const std::string program = shell_line ? words[2].substr(0, words[2].find_first_of(" \t\n;", 1)) : words[0];
  // Everyone sees the name, and an assignment may hold a secret.
  const std::string& shown = program.contains('=') ? words[0] : program;
  return shown.contains('=') ? "job" : shown.substr(shown.rfind('/') + 1, 64);
}

// How a dependency ended, or nothing if it has not.
Result<std::optional<JobState>> fate_of(const State& state, const Submission& submission, const JobRef& ref) {
  if (const Job* job = record_of(state, ref)) return job->ended() ? std::optional(job->state) : std::nullopt;
  if (const auto past = submission.history.find(ref); past != submission.history.end()) return past->second;
  return fail(ErrorCode::kInvalid, fmt::format("after names job {}, which does not exist", to_text(ref)),
              "`muster jobs --all` lists the jobs that are kept");
}

}  // namespace

Result<> check_owner(const Job& job, const JobRef& ref, const Actor& actor) {
  if (actor.admin || job.owner.uid == actor.user.uid) return {};
  return fail(ErrorCode::kForbidden, fmt::format("job {} belongs to {}", to_text(ref), job.owner.name),
              "only its owner or an administrator may change it");
}

const Job* record_of(const State& state, const JobRef& ref) {
  const Job* job = state.jobs.find(ref.id);
  if (job == nullptr || !ref.index) return job;
  const auto position = element_position(*job, *ref.index);
  if (!position) return nullptr;
  if (job->array->has_made(*position)) return state.jobs.find(element_id(*job, *position));
  return job->cancelling || job->ended() ? nullptr : job;
}

Result<JobId> submit(State& state, Submission submission) {
  JobSpec& spec = submission.spec;
  MUSTER_TRY(validate(spec));
  MUSTER_TRY(choose_queue(state.config, spec));
  MUSTER_TRY(sched::admit(state.scheduler.supply(), spec, submission.owner.uid));
  if (spec.name.empty()) spec.name = default_name(spec.groups.front());

  std::vector<JobRef> awaited;
  std::optional<std::string> doom;
  for (const JobRef& ref : spec.after) {
    const auto fate = fate_of(state, submission, ref);
    MUSTER_TRY(fate);
    if (!*fate) awaited.push_back(ref);
    if (fate->value_or(JobState::kCompleted) != JobState::kCompleted) doom = unmet_dependency(ref, **fate);
  }

  Job job{.id = state.next_job, .owner = std::move(submission.owner), .submit = state.now};
  for (const JobRef& ref : awaited) job.waiting_for.push_back(materialize(state, ref));
  std::ranges::sort(job.waiting_for);
  job.waiting_for.erase(std::ranges::unique(job.waiting_for).begin(), job.waiting_for.end());
  if (spec.hold) job.hold = Hold{.by = job.owner.name};
  if (spec.array) job.array.emplace();
  state.next_job = JobId{std::to_underlying(job.id) + 1 + (spec.array ? spec.array->size() : 0)};
  job.spec = std::make_shared<const JobSpec>(std::move(spec));

  const JobId id = job.id;
  track(state, state.jobs.insert(std::move(job)));
  state.submitted.push_back(id);
  state.changed_jobs.insert(id);
  if (doom) {
    cancel_job(state, id, *doom, {});
  } else {
    reconsider(state, id);
  }
  return id;
}

void cancel_job(State& state, JobId id, const std::string& why, const CancelOptions& options) {
  Job& job = state.edit(id);
  if (!job.cancelling) job.message = why;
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
                  .grace = options.grace.value_or(job.spec->grace)});
  } else {
    end_job(state, id, JobState::kCancelled, state.now);
  }
}

Result<JobId> cancel(State& state, const JobRef& ref, const Actor& actor, const CancelOptions& options) {
  MUSTER_TRY(find_own(state, ref, actor));
  const JobId id = materialize(state, ref);
  if (!state.job(id).ended()) cancel_job(state, id, "cancelled by " + actor.user.name, options);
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

Result<JobId> release(State& state, const JobRef& ref, const Actor& actor) {
  const auto found = find_own(state, ref, actor);
  MUSTER_TRY(found);
  const Job& record = **found;
  if (record.ended()) return fail(ErrorCode::kConflict, fmt::format("job {} has ended", to_text(ref)));
  const bool own_hold = record.hold && !is_unmade(record, ref);
  if (const JobId array = record.submission(); !own_hold && state.job(array).hold) {
    return fail(ErrorCode::kConflict, fmt::format("job {} is held with its whole array", to_text(ref)),
                fmt::format("`muster release {}` releases them all", to_text(array)));
  }
  if (own_hold && record.hold->by_admin && !actor.admin) {
    return fail(ErrorCode::kForbidden,
                fmt::format("job {} was held by the administrator {}", to_text(ref), record.hold->by),
                "ask an administrator to release it");
  }
  const JobId id = materialize(state, ref);
  if (own_hold) {
    state.edit(id).hold.reset();
    reconsider(state, id);
  }
  return id;
}

}  // namespace muster::control
