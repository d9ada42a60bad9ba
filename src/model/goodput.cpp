#include "model/goodput.h"

#include <algorithm>
#include <cmath>

namespace muster {
namespace {

const char* culprit_of(const Attempt& attempt) {
  switch (*attempt.outcome) {
    case Outcome::kNodeFailed: return "hardware";
    case Outcome::kPreempted: return "preemption";
    case Outcome::kMoved: return "move";
    case Outcome::kResized: return "resize";
    case Outcome::kRequeued: return "requeue";
    case Outcome::kTimeout: return "time_limit";
    case Outcome::kCancelled: return "cancellation";
    default: return attempt.was_stopped_for_stalling() ? "stall" : "program";
  }
}

// It was told to stop while it was in good health, and did so within its grace.
bool could_save(const Attempt& attempt) {
  const auto was_killed = [](const Task& task) { return task.end->signal == Signal::kKill; };
  return attempt.outcome != Outcome::kFailed && attempt.outcome != Outcome::kNodeFailed &&
         std::ranges::none_of(attempt.tasks, was_killed);
}

bool says_when_it_saves(const Job& job) {
  return std::ranges::any_of(job.attempts, [](const Attempt& attempt) { return attempt.saved.has_value(); });
}

// How much of an attempt that was cut short the job can go on from.
Duration saved_of(const Attempt& attempt, const JobSpec& spec, bool reports_saves) {
  const auto until = [&](Instant at) {
    return std::max<Duration>(std::min(at, *attempt.end) - attempt.start - attempt.suspended_for, 0s);
  };
  const Duration worked = until(attempt.halted.value_or(*attempt.end));
  if (reports_saves) return std::min(until(attempt.saved.value_or(attempt.start)), worked);
  if (!spec.checkpoint) return 0s;
  return could_save(attempt) ? worked : worked - (worked % *spec.checkpoint);
}

}  // namespace

std::int64_t Goodput::total() const {
  std::int64_t sum = kept;
  for (const auto& [culprit, seconds] : lost) sum += seconds;
  return sum;
}

Duration time_lost(const Job& job, const Attempt& attempt) {
  return attempt.end.value() - attempt.start - attempt.suspended_for -
         saved_of(attempt, *job.spec, says_when_it_saves(job));
}

std::optional<Goodput> goodput_of(const Job& job) {
  const bool reports_saves = says_when_it_saves(job);
  std::optional<Goodput> goodput;
  for (const Attempt& attempt : job.attempts) {
    MilliGpus gpus;
    for (const Task& task : attempt.tasks) gpus = gpus + task.gpu_amount();
    if (!attempt.outcome || gpus == MilliGpus{0}) continue;
    if (!goodput) goodput.emplace();

    const auto gpu_seconds = [&](Duration time) {
      return std::llround(std::chrono::duration<double>(time).count() * static_cast<double>(gpus.count) /
                          static_cast<double>(kOneGpu.count));
    };
    const auto lose = [&](const char* culprit, Duration time) {
      if (gpu_seconds(time) > 0) goodput->lost[culprit] += gpu_seconds(time);
    };
    const Duration ran = *attempt.end - attempt.start - attempt.suspended_for;
    const bool is_whole = attempt.outcome == Outcome::kCompleted;
    const Duration kept = is_whole ? ran : saved_of(attempt, *job.spec, reports_saves);
    goodput->kept += gpu_seconds(kept);
    goodput->is_estimate |= !is_whole && !reports_saves && job.spec->checkpoint;
    lose(culprit_of(attempt), ran - kept);
    lose("suspension", attempt.suspended_for);
  }
  return goodput;
}

}  // namespace muster
