#include "server/tallies.h"

#include <algorithm>
#include <span>

#include "sim/summary.h"

namespace muster::server {
namespace {

std::size_t ended_attempts(const Job& job) {
  return job.attempts.size() - (job.live_attempt() == nullptr ? 0 : 1);
}

}  // namespace

void Tallies::add(const Changes& changes, const control::JobTable::Snapshot& before) {
  constexpr std::size_t kKeptWaits = 10'000;
  for (const JobPtr& job : changes.jobs) {
    const JobPtr earlier = before.find(job->id);
    OfQueue& queue = queues[job->spec->queue];
    if (!earlier && !job->element) queue.submitted += job->spec->array ? job->spec->array->size() : 1;
    if (!job->attempts.empty() && (!earlier || earlier->attempts.empty())) {
      const Instant start = job->attempts.front().start;
      const double wait = sim::seconds(start - job->submit);
      ++queue.started;
      queue.waited += wait;
      waits.add(wait);
      last_waits.emplace_back(start, wait);
      if (last_waits.size() > kKeptWaits) last_waits.pop_front();
    }
    for (std::size_t at = earlier ? ended_attempts(*earlier) : 0; at < ended_attempts(*job); ++at)
      ++queue.attempts[job->attempts[at].outcome.value()];
  }
}

api::RecentWaits Tallies::recent_waits(Instant now) const {
  std::vector<double> recent;
  for (const auto& [start, wait] : last_waits) {
    if (start > now - 1h) recent.push_back(wait);
  }
  if (recent.empty()) return {};
  const auto percentile = [&](std::int64_t percent) {
    const auto place = recent.begin() + (((std::ssize(recent) * percent) - 1) / 100);
    std::ranges::nth_element(recent, place);
    return *place;
  };
  return {.starts = std::ssize(recent), .median = percentile(50), .p95 = percentile(95)};
}

}  // namespace muster::server
