#include "control/rebuild.h"

#include <algorithm>
#include <boost/unordered/unordered_flat_map.hpp>
#include <utility>

#include "control/arrays.h"
#include "control/attempts.h"
#include "control/budgets.h"
#include "control/nodes.h"
#include "control/waiting.h"
#include "model/prefetch.h"

namespace muster::control {
namespace {

// Jobs that are to join the line. Those that share a spec stand in the same part of it, so they go together
// while that is in the caches. Their order here has no bearing on their places.
class Unqueued {
 public:
  void add(const Job& job) {
    const auto [known, is_new] = sweep_of_.try_emplace(job.spec.get(), sweep_of_.size());
    jobs_.emplace_back(known->second, job.id);
  }

  void line_up(State& state) && {
    constexpr std::size_t kAhead = 4;
    std::ranges::sort(jobs_);
    for (std::size_t at = 0; at < jobs_.size(); ++at) {
      if (at + kAhead < jobs_.size()) prefetch(state.jobs.find(jobs_[at + kAhead].second));
      reconsider(state, jobs_[at].second);
    }
  }

 private:
  boost::unordered_flat_map<const JobSpec*, std::size_t> sweep_of_;  // Numbered as they come.
  std::vector<std::pair<std::size_t, JobId>> jobs_;
};

}  // namespace

void restore_jobs(State& state, std::deque<Job> saved) {
  Unqueued unqueued;
  for (; !saved.empty(); saved.pop_front()) {
    Job& record = saved.front();
    if (record.live_attempt() != nullptr) note_who_pays(state, record);
    const Job& job = state.jobs.insert(std::move(record));
    const bool running = job.live_attempt() != nullptr;
    track(state, job);
    if (running) restore_attempt(state, job);
    if (job.element) mark_ready(state, job, !running && gate_of(job) == Gate::kOpen);
    if (!running && !job.element) unqueued.add(job);
  }
  open_purses(state);

  // An array chooses among its elements, so it waits until they are all back.
  std::move(unqueued).line_up(state);
}

void rebuild_scheduler(State& state, std::shared_ptr<const Policy> policy) {
  state.scheduler = sched::Scheduler(policy, state.bookings, state.scheduler.learned(), state.now);
  state.policy = std::move(policy);
  configure_nodes(state);
  open_purses(state);

  Unqueued unqueued;
  const JobTable::Snapshot jobs = state.jobs.snapshot();
  for (JobPtr job = jobs.next({}); job; job = jobs.next(job->id)) {
    if (job->live_attempt() != nullptr) {
      state.scheduler.hold(*job);
    } else if (!job->ended() && !job->element) {
      unqueued.add(*job);
    }
  }
  for (auto& [id, array] : state.arrays) array.queued.reset();
  std::move(unqueued).line_up(state);
}

}  // namespace muster::control
