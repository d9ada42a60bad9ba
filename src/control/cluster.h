#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "control/commands.h"
#include "control/job_table.h"
#include "model/cron.h"
#include "model/policy.h"
#include "model/queue_status.h"
#include "model/stranded.h"

namespace muster {
struct PipelineSpec;
struct Readiness;
struct ServiceSpec;
struct Sponsor;
}  // namespace muster

namespace muster::control {

struct State;
struct WorkflowBook;

// A cluster at one instant, from which a copy can be made and run on. Immutable, so any thread may do that.
struct Picture {
  Instant at;
  std::shared_ptr<const Policy> policy;
  JobId next_job{};
  JobTable::Snapshot jobs;
  std::vector<NodePtr> nodes;
  std::vector<Booking> bookings;
  Learned learned;
  std::vector<Spending> spending;  // Only if there are budgets.
  std::map<std::string, PoolHistory> pools;
  GridForecasts grid;
};

// Refuses a policy under which a machine that is rented would run on, forgotten.
[[nodiscard]] Result<> check_keeps_machine(const Policy& policy, const Node& node);

struct NodeStatus {
  NodePtr node;
  NodeUse use;
  std::vector<TaskId> tasks;
};

// The cluster's state machine. Commands and the time go in; changes and effects come out.
// It does no I/O, reads no clock and starts no thread, so the same input gives the same decisions.
//
// A driver gives commands, calls `decide`, stores what `take_output` returns, then carries out the effects
// and retires the jobs that ended. A refused command changes nothing. Not thread-safe, even its questions.
class Cluster {
 public:
  // Every node starts as down, and has the configured grace to come back.
  Cluster(Config config, SavedCluster saved, Instant now);
  // O(nodes and jobs).
  explicit Cluster(const Picture& picture);
  Cluster(Cluster&&) noexcept;
  Cluster& operator=(Cluster&&) noexcept;
  ~Cluster();

  [[nodiscard]] Result<JobId> submit(Submission submission, Instant now);
  // The record that submitting it would make, without its dependencies. Nothing is submitted.
  [[nodiscard]] Result<Job> preview(Submission submission, Instant now) const;
  // Uses up an id, as a simulation does for a job that was refused.
  JobId skip_id();
  // Each returns the id behind the reference. Repeating one is harmless.
  Result<JobId> cancel(const JobRef& job, const Actor& actor, const CancelOptions& options, Instant now);
  Result<JobId> hold(const JobRef& job, const Actor& actor, Instant now);
  Result<JobId> release(const JobRef& job, const Actor& actor, Instant now);
  // It keeps its id, and so its place.
  Result<JobId> update(const JobRef& job, const JobChange& change, const Actor& actor, Instant now,
                       const History& history = {});
  // The job has just saved its work.
  Result<JobId> checkpointed(const JobRef& job, const Actor& actor, Instant now);

  // That attempt has stalled, or no longer has. One that has reached its limit is stopped.
  void note_stall(JobId job, int attempt, std::optional<Stall> stall, Instant now);

  // These take a job that runs, or an array for those of its elements that do.
  Result<JobId> signal(const JobRef& job, const Actor& actor, const SignalOrder& order, Instant now);
  // It is stopped, and waits again in its old place.
  Result<JobId> requeue(const JobRef& job, const Actor& actor, bool and_hold, Instant now);
  // Its processes and its time limit stand still. It keeps its room.
  Result<JobId> set_suspended(const JobRef& job, const Actor& actor, bool suspended, Instant now);
  // Ends a job that has no program, as if that had ended so.
  Result<JobId> finish(const JobRef& job, const Actor& actor, TaskEnd result, Instant now);

  // kConflict means that it could start once the job has changed.
  Result<Step> start_step(const JobRef& job, const Actor& actor, const StepRequest& request, Instant now);
  // A step's user says when it is over. It also ends with its attempt.
  Result<JobId> end_step(const JobRef& job, const Actor& actor, const StepRef& step, TaskEnd end,
                         Instant now);
  Result<JobId> cancel_step(const JobRef& job, const Actor& actor, const StepRef& step,
                            const CancelOptions& options, Instant now);

  // `tasks` is all that the agent knows of. Orders that it missed are repeated, and tasks that the
  // cluster has given up on are killed before the node takes new work.
  void node_connected(const std::string& name, NodeReport report, std::span<const TaskStatus> tasks,
                      Instant now);
  void node_disconnected(const std::string& name, Instant now);
  // It is away, and that is likelier the server's fault: that has just started, or most nodes are away.
  [[nodiscard]] bool may_be_cut_off(const std::string& node) const;
  // It is known to be dead, so its tasks are given up without the grace.
  void node_failed(const std::string& name, Instant now);
  void task_ended(const std::string& node, const TaskId& task, TaskEnd end, Instant now);

  // The inputs in that node's cache, as UID/KEY.
  void note_cached(const std::string& node, std::vector<std::string> keys);

  // Whoever calls these has checked the user's right to what exists already.
  // Makes the service, or begins an update to a new revision of it.
  Result<> apply_service(ServiceSpec spec, const Sponsor& owner, Instant now);
  Result<> scale_service(const std::string& name, int replicas, Instant now);
  // To the last revision before the present one that has served.
  Result<> roll_back_service(const std::string& name, Instant now);
  Result<> delete_service(const std::string& name, Instant now);
  // The first task of a replica's attempt has been checked.
  void note_readiness(const TaskId& task, Readiness found, Instant now);
  void note_load(const std::string& service, double of_a_replica, Instant now);
  // All its jobs, or none.
  Result<JobId> submit_pipeline(PipelineSpec spec, const User& owner, Instant now);
  void cancel_pipeline(JobId id, const User& by, Instant now);
  // Submits anew what went wrong, and what follows from that. `stored` has its spec, and may be out of date.
  Result<> rerun_pipeline(const Pipeline& stored, Instant now);
  // As `retire`. It does nothing if the pipeline has changed since.
  void retire_pipeline(JobId id);
  // The core knows no time zones, so it is told each schedule's, and when its `next` has come.
  Result<> apply_schedule(CronSchedule schedule, const ZoneOffset& zone, Instant now);
  Result<> pause_schedule(const std::string& name, bool paused, const ZoneOffset& zone, Instant now);
  Result<> delete_schedule(const std::string& name, Instant now);
  void take_turn(const std::string& schedule, const ZoneOffset& zone, Instant now);
  [[nodiscard]] const WorkflowBook& workflows() const;

  // For Kubernetes. The first requires a job that waits, and keeps its place; the next four, one that runs.
  Result<> revise(JobId job, JobSpec spec, Instant now);
  // Another pod takes over a live task, with its room.
  void replace_pod(const TaskId& task, Pod pod, Instant now);
  // None of its pods was bound. It waits again in its old place, after a pause that grows with each time.
  void undo_start(JobId job, const std::string& why, Instant now);
  // It is nobody's victim, and even if it is to stop, nobody counts on its room.
  void shield(JobId job, bool is_shielded, Instant now);
  // It was told to make room, but no pod of it may be evicted. It goes on, shielded.
  void reprieve(JobId job, Instant now);
  void set_outsiders(const std::string& node, std::vector<Outsider> outsiders, Instant now);

  // Jobs on a GPU that has failed are stopped, and run again. A failed check drains the node.
  void node_health_changed(const std::string& name, NodeHealth health, Instant now);
  Result<> drain(const std::string& node, std::string reason, const Actor& actor, Instant now);
  Result<> resume(const std::string& node, const Actor& actor, Instant now);
  Result<> remove_node(const std::string& node, const Actor& actor, Instant now);
  // Forgets the evidence against its GPUs.
  Result<> clear_health(const std::string& node, const Actor& actor, Instant now);
  // As node_failed, on an administrator's word. It must be down.
  Result<> declare_lost(const std::string& node, const Actor& actor, Instant now);
  // Likewise, whether or not it is down, and its credential is forgotten. Hang up on its agent.
  Result<> revoke(const std::string& node, const Actor& actor, Instant now);
  // A few at a time, each is drained, rebooted once it is empty, and back when its checks pass.
  Result<> reboot(const RebootOrder& order, const Actor& actor, Instant now);

  // A driver makes what is true of each node's `machine`: it creates those that are starting, deletes those
  // that are stopping, and says here what it sees. The nodes must be in pools.
  void machine_created(const std::string& node, Instant now);
  // Its provider does not have it. If that is news, its jobs run again elsewhere.
  void machine_gone(const std::string& node, Instant now);
  // The pool is backed off, and those of the nodes that are starting are given up with their batches.
  void provider_failed(const std::string& pool, std::span<const std::string> nodes, const std::string& why,
                       Instant now);
  // Ends its backoff.
  Result<> retry_pool(const std::string& pool, Instant now);
  // From now on, rented machines are released as soon as they are empty.
  void close_pools();
  // O(their nodes).
  [[nodiscard]] std::vector<PoolStatus> pools(Instant now) const;

  // Requires: the aim is carbon or cost.
  void set_forecast(Optimize aim, GridForecast forecast);
  [[nodiscard]] const GridForecasts& grid() const;

  // These three cost O(nodes and jobs). Jobs that run already are never stopped for them.
  // Refused if a job that has not ended would lose its queue.
  Result<> reconfigure(Config config, Instant now);
  Result<Booking> book(const BookingRequest& request, const Actor& actor, Instant now);
  Result<Booking> unbook(const std::string& name, Instant now);

  // Fires due timers and starts what fits, for at most `work` tries. Returns whether more is to do.
  bool decide(Instant now, int work);
  [[nodiscard]] std::optional<Instant> next_timer() const;

  [[nodiscard]] Output take_output();
  // What is to be stored of usage and run times: once a minute, unless it is asked for at once.
  [[nodiscard]] std::optional<Learned> take_learned(bool at_once = false);
  // What is to be stored with the output that was just taken.
  [[nodiscard]] std::vector<Spending> take_spending();
  // Drops an ended job, once the store has it. From then on it is history.
  void retire(JobId job);

  [[nodiscard]] const Policy& policy() const;
  [[nodiscard]] const Config& config() const { return policy().config(); }
  // Valid until the next command.
  [[nodiscard]] const Job* find(JobId job) const;
  // That wait or run. An array counts once, and so does each element that it has made.
  [[nodiscard]] std::int64_t live_jobs() const;
  [[nodiscard]] std::int64_t node_count() const;
  // Whether the job, or for an element that is yet to be made its array, is held here.
  [[nodiscard]] bool knows(const JobRef& job) const;
  // Nothing unless the job is pending.
  [[nodiscard]] std::optional<Reason> reason(const Job& job, Instant now) const;
  [[nodiscard]] std::optional<Duration> expected_time(const Job& job) const;
  [[nodiscard]] std::optional<Instant> reserved_start(JobId job) const;
  // It waits only for its victims to be gone.
  [[nodiscard]] bool has_claim(JobId job) const;
  // The waiting jobs for which something is kept.
  [[nodiscard]] std::vector<JobId> promised() const;
  // Whether the waiting job, so changed, would be accepted and could start at once without evicting anyone.
  [[nodiscard]] bool would_start(const Job& job, const JobChange& change) const;
  // What its owner should know before relying on it.
  [[nodiscard]] std::vector<std::string> warnings(const Job& job) const;
  // What the configuration says that the known nodes can't bear out. O(nodes).
  [[nodiscard]] std::vector<std::string> doubts() const;

  // Null if there is none.
  [[nodiscard]] NodePtr find_node(const std::string& name) const;
  [[nodiscard]] Result<NodeStatus> node(const std::string& name) const;
  // None if there is no such node.
  [[nodiscard]] std::vector<TaskId> tasks_on(const std::string& name) const;
  // Up to `most` nodes whose names come after `after`.
  [[nodiscard]] std::vector<NodeStatus> nodes(const std::string& after, std::size_t most) const;
  // Both O(nodes).
  [[nodiscard]] std::vector<NodePtr> all_nodes() const;
  [[nodiscard]] Stranded stranded() const;
  // Of the topology, the widest first.
  [[nodiscard]] const std::vector<std::string>& levels() const;
  [[nodiscard]] std::vector<QueueStatus> queues(Instant now) const;
  [[nodiscard]] std::vector<BudgetStatus> budgets(Instant now) const;
  [[nodiscard]] const std::vector<Booking>& bookings() const;
  // Running jobs that it is not for, and that may still be there when it begins.
  [[nodiscard]] std::vector<JobId> jobs_in_the_way(const Booking& booking) const;

  // O(1).
  [[nodiscard]] JobTable::Snapshot snapshot() const;
  // O(nodes and accounts).
  [[nodiscard]] Picture picture(Instant now) const;

 private:
  std::unique_ptr<State> state_;
};

}  // namespace muster::control
