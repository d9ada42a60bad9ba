#include "control/rebuild.h"

#include "control/arrays.h"
#include "control/attempts.h"
#include "control/budgets.h"
#include "control/nodes.h"
#include "control/waiting.h"

namespace muster::control {

void restore_jobs(State& state, std::deque<Job> saved) {
  std::vector<JobId> unqueued;
  for (; !saved.empty(); saved.pop_front()) {
    Job& record = saved.front();
    if (record.live_attempt() != nullptr) note_who_pays(state, record);
    const Job& job = state.jobs.insert(std::move(record));
    const bool running = job.live_attempt() != nullptr;
    track(state, job);
    if (running) restore_attempt(state, job);
    if (job.element) mark_ready(state, job, !running && gate_of(job) == Gate::kOpen);
    if (!running && !job.element) unqueued.push_back(job.id);
  }
  open_purses(state);

  // An array chooses among its elements, so it waits until they are all back.
  for (const JobId id : unqueued) reconsider(state, id);
}

void rebuild_scheduler(State& state, std::shared_ptr<const Policy> policy) {
  state.scheduler = sched::Scheduler(policy, state.bookings, state.scheduler.learned(), state.now);
  state.policy = std::move(policy);
  configure_nodes(state);
  open_purses(state);

  std::vector<JobId> unqueued;
  const JobTable::Snapshot jobs = state.jobs.snapshot();
  for (JobPtr job = jobs.next({}); job; job = jobs.next(job->id)) {
    if (job->live_attempt() != nullptr) {
      state.scheduler.hold(*job);
    } else if (!job->ended() && !job->element) {
      unqueued.push_back(job->id);
    }
  }
  for (auto& [id, array] : state.arrays) array.queued.reset();
  for (const JobId id : unqueued) reconsider(state, id);
}

}  // namespace muster::control
