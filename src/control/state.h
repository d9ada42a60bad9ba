#pragma once

#include <absl/container/btree_set.h>

#include <boost/unordered/unordered_flat_map.hpp>
#include <deque>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "control/commands.h"
#include "control/job_table.h"
#include "control/node_table.h"
#include "control/pool_book.h"
#include "control/ports.h"
#include "control/purses.h"
#include "control/spending.h"
#include "control/workflows.h"
#include "model/policy.h"
#include "model/spec_pool.h"
#include "sched/scheduler.h"

// The inside of Cluster, shared by the files that each keep one part of its rules.
namespace muster::control {

struct Timer {
  enum class Kind : std::uint8_t {
    kTimeLimit,
    kRetry,
    kNodeGrace,
    kAgeing,
    kLeaveBooking,
    kBookingOver,
    kBegin,
    kRelax,
    kStuckTasks,
    kTerms,
    kService
  };

  Instant at;
  Kind kind = Kind::kTimeLimit;
  JobId job{};
  std::string name;  // Of a node, a booking or a service.

  friend auto operator<=>(const Timer&, const Timer&) = default;
};

struct ArrayRun {
  std::set<JobId> live;         // Elements that were made and have not ended.
  std::set<JobId> ready;        // Those of them that wait for nothing but their turn.
  std::optional<JobId> queued;  // The one that stands in the scheduler's line for them all.
};

// Nodes by what is being done about them, so that no rule has to look at them all.
struct Rolls {
  using Names = std::set<std::string, NameOrder>;

  Names connected;
  Names awaited;  // They have joined, are down, and have not been given up on.
  Names drained;  // Automatically.
  Names spared;   // They would be too, but for the cap.
  Names to_reboot;
  Names rebooting;
  Names to_tend;
};

struct State {
  Instant now;
  std::shared_ptr<const Policy> policy;
  std::vector<Booking> bookings;
  sched::Scheduler scheduler;
  std::map<std::string, const NodeDeclaration*> declared;  // Into the policy.
  JobId next_job{1};
  JobTable jobs;
  NodeTable nodes;
  SpendingBook spending;
  WorkflowBook workflows;
  PoolBook pools;
  GridForecasts grid;

  // All of this is rebuilt from the records after a restart.
  Ports ports;
  Purses purses;
  absl::btree_set<Timer> timers;
  std::set<std::pair<Instant, JobId>>
      last_chances;  // By `max_wait`. They fire after the decisions of their instant.
  std::map<JobId, std::vector<JobId>> dependents;
  std::map<JobId, ArrayRun> arrays;
  boost::unordered_flat_map<std::string, std::int64_t> live_in_queue;
  std::int64_t live = 0;
  boost::unordered_flat_map<std::string, absl::btree_set<JobId>> live_of_user;  // An array counts once.
  Rolls rolls;
  std::set<JobId> deferred;  // That wait for nothing but their window.
  Review deferrals;
  Instant started = now;
  Instant last_outage;          // When most nodes were last away.
  bool check_bookings = false;  // A node has changed.
  SpecPool specs;
  std::deque<JobId> just_started;  // Whose dependents have yet to hear of it.
  std::deque<JobId> just_ended;    // Whose dependents and arrays have yet to hear of it.

  // Since the last take_output.
  std::vector<JobId> submitted;
  absl::btree_set<JobId> changed_jobs;
  std::set<std::string> changed_nodes;
  bool changed_bookings = false;
  GridForecasts new_grid;
  std::vector<EndedStep> ended_steps;
  std::vector<TaskId> ended_attempts;
  std::vector<BudgetStatus> budget_news;
  std::vector<Effect> effects;
  std::set<JobId> taken_back;
  Instant learned_stored;

  [[nodiscard]] const Config& config() const { return policy->config(); }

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

}  // namespace muster::control
