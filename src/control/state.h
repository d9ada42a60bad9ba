#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "control/commands.h"
#include "control/job_table.h"
#include "control/ports.h"
#include "model/config.h"
#include "sched/scheduler.h"

// The inside of Cluster, shared by the files that each keep one part of its rules.
namespace muster::control {

struct Timer {
  enum class Kind : std::uint8_t { kTimeLimit, kRetry, kNodeGrace };

  Instant at;
  Kind kind = Kind::kTimeLimit;
  JobId job{};
  std::string node;

  friend auto operator<=>(const Timer&, const Timer&) = default;
};

struct NodeState {
  NodePtr node;
  std::set<TaskId> tasks;  // That hold resources here.
  std::set<TaskId> stale;  // That the cluster has given up on, and that have yet to die.
  std::optional<Instant> give_up_at;
};

struct ArrayRun {
  std::set<JobId> live;         // Elements that were made and have not ended.
  std::set<JobId> ready;        // Those of them that wait for nothing but their turn.
  std::optional<JobId> queued;  // The one that stands in the scheduler's line for them all.
};

struct State {
  Instant now;
  Config config;
  std::map<std::string, const NodeDeclaration*> declared;  // Into `config`.

  JobId next_job{1};
  JobTable jobs;
  std::map<std::string, NodeState, NameOrder> nodes;

  // All of this is rebuilt from the records after a restart.
  sched::Scheduler scheduler;
  Ports ports;
  std::set<Timer> timers;
  std::map<JobId, std::vector<JobId>> dependents;
  std::map<JobId, ArrayRun> arrays;
  std::map<std::string, std::int64_t> live_in_queue;
  std::deque<JobId> just_ended;  // Whose dependents and arrays have yet to hear of it.

  // Since the last take_output.
  std::vector<JobId> submitted;
  std::set<JobId> changed_jobs;
  std::set<std::string> changed_nodes;
  std::vector<Effect> effects;

  // Both require that the job exists. Editing may move the record, so don't keep what `job` returns.
  [[nodiscard]] const Job& job(JobId id) const {
    const Job* found = jobs.find(id);
    invariant(found != nullptr, "the job exists");
    return *found;
  }
  Job& edit(JobId id) {
    changed_jobs.insert(id);
    return jobs.edit(id);
  }
};

[[nodiscard]] inline sched::Shape shape_of(const Job& job) {
  return sched::shape_of(*job.spec, job.owner.uid);
}

}  // namespace muster::control
