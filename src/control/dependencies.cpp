#include "control/dependencies.h"

#include <fmt/core.h>

#include <algorithm>

#include "control/arrays.h"
#include "control/job_commands.h"
#include "control/waiting.h"

namespace muster::control {
namespace {

enum class Verdict : std::uint8_t { kOpen, kMet, kNever };

// How far another job has come.
struct Progress {
  JobRef job;
  JobState state = JobState::kPending;
  std::optional<Instant> start;
};

Progress progress_of(const Job& job) {
  Progress progress{.job = job.ref(), .state = job.state};
  if (!job.attempts.empty()) progress.start = job.attempts.front().start;
  if (job.array && job.array->running + job.array->ended() == job.spec->array->size())
    progress.start = job.array->first_start;
  return progress;
}

std::optional<Progress> progress_of(const State& state, const JobRef& ref, const History& history) {
  if (const Job* job = record_of(state, ref))
    return job->array && ref.index ? Progress{.job = ref} : progress_of(*job);
  const auto past = history.find(ref);
  return past == history.end() ? std::nullopt : std::optional(Progress{.job = ref, .state = past->second});
}

Verdict judge(Milestone on, const Progress& other) {
  if (on == Milestone::kStarted && other.start) return Verdict::kMet;
  if (!is_final(other.state)) return Verdict::kOpen;
  const bool completed = other.state == JobState::kCompleted;
  if (on == Milestone::kCompleted) return completed ? Verdict::kMet : Verdict::kNever;
  return on == Milestone::kFailed && completed ? Verdict::kNever : Verdict::kMet;
}

std::string why_never(const Progress& other) {
  const char* fate = ", which failed";
  if (other.state == JobState::kCancelled) fate = ", which was cancelled";
  if (other.state == JobState::kTimeout) fate = ", which timed out";
  if (other.state == JobState::kCompleted) fate = " to fail, but that completed";
  return fmt::format("it had to wait for job {}{}", to_text(other.job), fate);
}

// Of its owner's live jobs of that name, the last that came before it.
std::optional<JobId> earlier_namesake(const State& state, const Job& job) {
  std::optional<JobId> latest;
  for (const JobId id : state.live_of_user.at(job.owner.name)) {
    if (id < job.id && id > latest && state.job(id).name() == job.name()) latest = id;
  }
  return latest;
}

void wait_for(State& state, JobId id, const Awaited& awaited) {
  const auto is_same = [&](const Awaited& other) {
    return other.job == awaited.job && other.on == awaited.on && other.delay == awaited.delay;
  };
  if (std::ranges::any_of(state.job(id).waiting_for, is_same)) return;
  state.edit(id).waiting_for.edit().push_back(awaited);
  state.dependents[awaited.job].push_back(id);
}

// What is known of a job's dependencies after some have been looked at.
struct Tally {
  bool any_met = false;
  std::string never;

  void count(State& state, JobId id, const Awaited& awaited, const Progress& other, Verdict verdict) {
    if (verdict == Verdict::kNever) never = why_never(other);
    if (verdict != Verdict::kMet) return;
    any_met = true;
    if (awaited.delay > 0s) defer(state, id, other.start.value_or(state.now) + awaited.delay);
  }
  void count_namesakes(State& state, JobId id) {
    const std::optional<JobId> namesake = earlier_namesake(state, state.job(id));
    if (namesake) wait_for(state, id, {.job = *namesake, .on = Milestone::kNamesakes});
    any_met |= !namesake;
  }
};

void conclude(State& state, JobId id, const Tally& tally) {
  Job& job = state.edit(id);
  const bool any_will_do = job.spec->depends_on_any;
  const bool is_doomed =
      !tally.never.empty() && (!any_will_do || (!tally.any_met && job.waiting_for.empty()));
  if (is_doomed || (any_will_do && tally.any_met)) job.waiting_for.clear();
  if (is_doomed && !job.spec->keep_if_unmet) {
    cancel_job(state, id, tally.never, {});
    return;
  }
  if (is_doomed) job.unmet = tally.never;
  reconsider(state, id);
}

// An array waits as a whole, except for the elements of another array.
std::vector<Dependency> own_dependencies(const State& state, const Job& job, const History& history) {
  std::vector<Dependency> own;
  for (Dependency dependency : job.spec->all_dependencies()) {
    const bool is_paired = dependency.on == Milestone::kSameIndex;
    if (is_paired ? job.array.has_value() : job.element.has_value()) continue;
    if (is_paired) {
      const JobRef partner{.id = dependency.job.id, .index = job.ref().index};
      dependency = {.job = progress_of(state, partner, history) ? partner : dependency.job};
    }
    own.push_back(dependency);
  }
  return own;
}

bool pairs_elements(const JobSpec& spec) {
  return spec.array && std::ranges::count(spec.depends, Milestone::kSameIndex, &Dependency::on) > 0;
}

void await_own(State& state, JobId id, const History& history) {
  Tally tally;
  for (const Dependency& dependency : own_dependencies(state, state.job(id), history)) {
    if (dependency.on == Milestone::kNamesakes) {
      tally.count_namesakes(state, id);
      continue;
    }
    const Progress other = progress_of(state, dependency.job, history).value();
    Awaited awaited{.on = dependency.on, .delay = dependency.delay};
    const Verdict verdict = judge(dependency.on, other);
    tally.count(state, id, awaited, other, verdict);
    if (verdict != Verdict::kOpen) continue;
    awaited.job = materialize(state, dependency.job);
    wait_for(state, id, awaited);
  }
  conclude(state, id, tally);
}

void tell(State& state, JobId id, const Job& changed) {
  const Progress other = progress_of(changed);
  const JobId changed_id = changed.id;
  const auto is_settled = [&](const Awaited& awaited) {
    return awaited.job == changed_id && judge(awaited.on, other) != Verdict::kOpen;
  };
  std::vector<Awaited> settled;
  std::ranges::copy_if(state.job(id).waiting_for, std::back_inserter(settled), is_settled);
  if (settled.empty()) return;
  std::erase_if(state.edit(id).waiting_for.edit(), is_settled);
  Tally tally;
  for (const Awaited& awaited : settled) {
    if (awaited.on == Milestone::kNamesakes) {
      tally.count_namesakes(state, id);
    } else {
      tally.count(state, id, awaited, other, judge(awaited.on, other));
    }
  }
  conclude(state, id, tally);
}

}  // namespace

Result<> check_dependencies(const State& state, const JobSpec& spec, const History& history) {
  for (const Dependency& dependency : spec.all_dependencies()) {
    if (dependency.on == Milestone::kNamesakes || progress_of(state, dependency.job, history)) continue;
    return fail(ErrorCode::kInvalid,
                fmt::format("it is to wait for job {}, which does not exist", to_text(dependency.job)),
                "`muster jobs --all` lists the jobs that are kept");
  }
  return {};
}

void await_dependencies(State& state, JobId id, const History& history) {
  const std::shared_ptr<const JobSpec> spec = state.job(id).spec;
  state.edit(id).waiting_for.clear();
  state.edit(id).unmet.reset();
  if (pairs_elements(*spec)) {
    // All are made before any is looked at, since that lets the array make its next.
    for (std::int64_t position = 0; position < spec->array->size(); ++position)
      make_element(state, id, position);
    for (std::int64_t position = 0; position < spec->array->size(); ++position)
      await_own(state, element_id(state.job(id), position), history);
  }
  await_own(state, id, history);
}

void tell_dependents(State& state, JobId changed) {
  const auto found = state.dependents.find(changed);
  if (found == state.dependents.end()) return;
  const std::vector<JobId> dependents = found->second;
  const bool has_ended = state.job(changed).ended();
  if (has_ended) state.dependents.erase(found);
  for (const JobId id : dependents) {
    const Job* dependent = state.jobs.find(id);
    if (dependent == nullptr || dependent->ended()) continue;
    if (has_ended && dependent->spec->near == changed) {
      cancel_if_left_alone(state, id);
    } else {
      tell(state, id, state.job(changed));
    }
  }
}

void defer(State& state, JobId id, Instant until) {
  if (until <= state.now || until <= state.job(id).not_before.unboxed()) return;
  state.edit(id).not_before = until;
  state.timers.insert({.at = until, .kind = Timer::Kind::kBegin, .job = id});
}

}  // namespace muster::control
