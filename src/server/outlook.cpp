#include "server/outlook.h"

#include <algorithm>
#include <span>

namespace muster::server {
namespace {

constexpr std::int64_t kSteps = 240;
constexpr std::size_t kMostRunning = 200;

MilliGpus gpus_of(const Job& job) {
  MilliGpus gpus;
  if (const Attempt* attempt = job.live_attempt()) {
    for (const Task& task : attempt->tasks) gpus = gpus + task.gpu_amount();
  } else {
    for (const TaskGroup& group : job.spec->groups) gpus = gpus + group.gpus;
  }
  return gpus;
}

api::Bar bar_of(const Job& job, std::optional<Instant> start) {
  api::Bar bar{.job = job.ref(),
               .name = std::string(job.name()),
               .user = job.owner.name,
               .queue = job.spec->queue,
               .gpus = gpus_of(job),
               .is_running = job.live_attempt() != nullptr,
               .start = start};
  if (start && job.spec->time) bar.end = bar.is_running ? job.limit_at() : *start + *job.spec->time;
  return bar;
}

// GPUs at even steps into the future.
class Load {
 public:
  Load(Instant now, Duration step) : now_(now), step_(step), changes_(kSteps + 2) {}

  void add(MilliGpus gpus, Instant start, std::optional<Instant> end) {
    changes_[first_step_from(start)] += gpus.count;
    // One that is past its limit is still there.
    if (end) changes_[first_step_from(std::max(*end, now_ + 1ms))] -= gpus.count;
  }

  [[nodiscard]] std::vector<double> levels() const {
    std::vector<double> levels;
    for (std::int64_t held = 0; const std::int64_t change : std::span(changes_).first(kSteps + 1))
      levels.push_back(static_cast<double>(held += change) / static_cast<double>(kOneGpu.count));
    return levels;
  }

 private:
  [[nodiscard]] std::int64_t first_step_from(Instant time) const {
    return std::clamp<std::int64_t>((time - now_ + step_ - 1ms) / step_, 0, kSteps + 1);
  }

  Instant now_;
  Duration step_;
  std::vector<std::int64_t> changes_;
};

}  // namespace

api::Timeline timeline_of(const control::JobTable::Snapshot& jobs,
                          const std::map<JobId, std::optional<Instant>>& reserved_starts,
                          const std::function<bool(const Job&)>& counts, Instant now, Duration ahead) {
  const Duration step = ahead / kSteps;
  api::Timeline timeline{.at = now};
  Load running(now, step);
  Load reserved(now, step);
  std::vector<std::pair<std::int64_t, JobId>> by_size;
  for (JobPtr job = jobs.next({}); job; job = jobs.next(job->id)) {
    if (job->live_attempt() == nullptr || !counts(*job)) continue;
    running.add(gpus_of(*job), now, job->limit_at());
    by_size.emplace_back(-gpus_of(*job).count, job->id);
  }
  for (const auto& [id, start] : reserved_starts) {
    const JobPtr job = jobs.find(id);
    if (!job || job->state != JobState::kPending || !counts(*job)) continue;
    const api::Bar& bar = timeline.bars.emplace_back(bar_of(*job, start));
    if (start) reserved.add(bar.gpus, *start, bar.end);
  }
  const std::span shown = std::span(by_size).first(std::min(by_size.size(), kMostRunning));
  std::ranges::partial_sort(by_size, by_size.begin() + std::ssize(shown));
  for (const auto& [size, id] : shown) {
    const JobPtr job = jobs.find(id);
    timeline.bars.push_back(bar_of(*job, job->attempts.back().start));
  }
  timeline.more = std::ssize(by_size) - std::ssize(shown);
  for (std::int64_t at = 0; at <= kSteps; ++at) timeline.times.push_back(now + (step * at));
  timeline.running = running.levels();
  timeline.reserved = reserved.levels();
  return timeline;
}

}  // namespace muster::server
