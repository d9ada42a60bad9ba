#include "server/stalls.h"

#include <algorithm>

namespace muster::server {
namespace {

constexpr Duration kNever = Duration::max();

std::optional<Stall> verdict(const JobSpec& spec, Duration silent_for, std::optional<Duration> idle_for,
                             Instant now) {
  std::optional<Stall> worst;
  const auto consider = [&](Stall::Kind kind, Duration quiet_for, std::optional<Duration> limit) {
    if (!limit || quiet_for < *limit / 2) return;
    const bool stops = quiet_for >= *limit && spec.stall_action() != OnStall::kWarn;
    if (!worst || (stops && !worst->stopped))
      worst = Stall{.kind = kind, .since = now - quiet_for, .stopped = stops};
  };
  consider(Stall::Kind::kSilent, silent_for, spec.max_silence);
  consider(Stall::Kind::kIdle, idle_for.value_or(0s), spec.max_idle);
  return worst;
}

}  // namespace

std::optional<Duration> watch_interval(const JobSpec& spec) {
  const Duration shortest = std::min(spec.max_silence.value_or(kNever), spec.max_idle.value_or(kNever));
  if (shortest == kNever) return std::nullopt;
  return std::clamp<Duration>(shortest / 10, 100ms, 30s);
}

std::optional<Stall> Stalls::take(const Job& job, const protocol::Activity& activity, Instant now) {
  const Attempt& attempt = job.attempts.back();
  Gang& gang = gangs_[job.id];
  if (gang.attempt != activity.task.attempt)
    gang = {.attempt = activity.task.attempt, .ranks = std::vector<Report>(attempt.tasks.size())};
  gang.ranks[activity.task.rank] = {
      .at = now, .silent_for = activity.silent_for, .idle_for = activity.idle_for};
  if (!verdict(*job.spec, activity.silent_for, activity.idle_for.value_or(job.spec->max_idle.value_or(0s)),
               now))
    return std::nullopt;

  // To say that it has saved is a sign of life too.
  Duration silent_for = now - attempt.saved.value_or(attempt.start);
  std::optional<Duration> idle_for;
  const Instant stale_before = now - (watch_interval(*job.spec).value_or(0s) * 3) - 5s;
  for (std::size_t rank = 0; const Report& report : gang.ranks) {
    if (attempt.tasks[rank++].end) continue;
    // A rank that we don't hear from may be the one that works.
    if (report.at < stale_before) return attempt.stall;
    silent_for = std::min(silent_for, report.silent_for);
    if (report.idle_for) idle_for = std::min(idle_for.value_or(kNever), *report.idle_for);
  }
  return verdict(*job.spec, silent_for, idle_for, now);
}

void Stalls::forget_ended(const Changes& changes) {
  if (gangs_.empty()) return;
  for (const JobPtr& job : changes.jobs) {
    if (job->live_attempt() == nullptr) gangs_.erase(job->id);
  }
}

}  // namespace muster::server
