#include "model/progress.h"

#include <algorithm>

namespace muster {

std::int64_t full_size(const Job& job, const Attempt& attempt) {
  return job.spec->is_elastic() ? *job.spec->groups[0].nodes : std::ssize(attempt.tasks);
}

Duration progress_of(const Job& job) {
  Duration done{};
  if (!job.spec->checkpoint) return done;
  for (const Attempt& attempt : job.attempts) {
    if (!attempt.outcome) break;
    const Duration worked =
        (attempt.displaced ? attempt.halted.value_or(*attempt.end) : *attempt.end) - attempt.start;
    if (attempt.outcome == Outcome::kFailed) done = 0s;
    const auto at_full_size = [&](Duration time) {
      return time * std::ssize(attempt.tasks) / full_size(job, attempt);
    };
    if (is_displacement(attempt.outcome)) done += at_full_size(worked);
    if (attempt.outcome == Outcome::kNodeFailed)
      done += at_full_size(worked - (worked % *job.spec->checkpoint));
  }
  return done;
}

Duration work_left(const Job& job) { return std::max<Duration>(*job.spec->time - progress_of(job), 0s); }

}  // namespace muster
