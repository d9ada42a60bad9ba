#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "control/commands.h"
#include "control/job_table.h"
#include "model/config.h"
#include "model/error.h"
#include "sched/supply.h"

namespace muster::control {

struct State;

// The jobs and what they wait for, at one instant. Immutable, so any thread may read it.
struct Snapshot {
  JobTable::Snapshot jobs;
  sched::Supply supply;

  // Nothing unless the job is pending.
  [[nodiscard]] std::optional<Reason> reason(const Job& job, Instant now) const;
};

struct NodeStatus {
  NodePtr node;
  Resources held;
  std::vector<TaskId> tasks;
};

// The cluster's state machine. Commands and the time go in; changes and effects come out.
// It does no I/O, reads no clock and starts no thread, so the same input gives the same decisions.
//
// A driver gives commands, calls `decide`, stores what `take_output` returns, then carries out the effects
// and retires the jobs that ended. A refused command changes nothing. Not thread-safe.
class Cluster {
 public:
  // Every node starts as down, and has the configured grace to come back.
  Cluster(Config config, SavedCluster saved, Instant now);
  Cluster(Cluster&&) noexcept;
  Cluster& operator=(Cluster&&) noexcept;
  ~Cluster();

  [[nodiscard]] Result<JobId> submit(Submission submission, Instant now);

  // Each returns the id behind the reference. Repeating one is harmless.
  Result<JobId> cancel(const JobRef& job, const Actor& actor, const CancelOptions& options, Instant now);
  Result<JobId> hold(const JobRef& job, const Actor& actor, Instant now);
  Result<JobId> release(const JobRef& job, const Actor& actor, Instant now);

  // `tasks` is all that the agent knows of. Orders that it missed are repeated, and tasks that the
  // cluster has given up on are killed before the node takes new work.
  void node_connected(const std::string& name, NodeReport report, std::span<const TaskStatus> tasks,
                      Instant now);
  void node_disconnected(const std::string& name, Instant now);
  void task_ended(const std::string& node, const TaskId& task, TaskEnd end, Instant now);

  Result<> drain(const std::string& node, std::string reason, const Actor& actor, Instant now);
  Result<> resume(const std::string& node, const Actor& actor, Instant now);
  Result<> remove_node(const std::string& node, const Actor& actor, Instant now);

  // Refused if a job that has not ended would lose its queue.
  Result<> reconfigure(Config config, Instant now);

  // Fires due timers and starts what fits, for at most `work` tries. Returns whether more is to do.
  bool decide(Instant now, int work);
  [[nodiscard]] std::optional<Instant> next_timer() const;

  [[nodiscard]] Output take_output();

  // Drops an ended job, once the store has it. From then on it is history.
  void retire(JobId job);

  [[nodiscard]] const Config& config() const;

  // Valid until the next command.
  [[nodiscard]] const Job* find(JobId job) const;

  // Whether the job, or for an element that is yet to be made its array, is held here.
  [[nodiscard]] bool knows(const JobRef& job) const;

  // Null if there is none.
  [[nodiscard]] NodePtr find_node(const std::string& name) const;
  [[nodiscard]] Result<NodeStatus> node(const std::string& name) const;

  // Up to `most` nodes whose names come after `after`.
  [[nodiscard]] std::vector<NodeStatus> nodes(const std::string& after, std::size_t most) const;

  // O(classes of equal nodes).
  [[nodiscard]] Snapshot snapshot();

 private:
  std::unique_ptr<State> state_;
};

}  // namespace muster::control
