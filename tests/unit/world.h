#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "control/cluster.h"

namespace muster::testing {

// The real core, with nodes and a store that are plain data, in virtual time. After every step it checks
// the promises: nothing is over-committed, gangs are whole, no task starts twice, every wait has a reason,
// and every start and eviction passes the Audit.
class World {
 public:
  // Every node that the configuration lists is connected.
  explicit World(const std::string& config_yaml);

  // A job file's text. The command may be left out.
  Result<JobId> try_submit(const std::string& job_yaml, const std::string& user = "ada");
  JobId submit(const std::string& job_yaml, const std::string& user = "ada");
  Result<JobId> cancel(const JobRef& job, const std::string& user = "ada",
                       const control::CancelOptions& how = {});
  Result<JobId> hold(const JobRef& job, const std::string& user = "ada");
  Result<JobId> release(const JobRef& job, const std::string& user = "ada");
  Result<JobId> update(const JobRef& job, const JobChange& change, const std::string& user = "ada");
  Result<JobId> checkpointed(JobId job);
  // Any other command, given the cluster and the time.
  auto act(const auto& command) { return settled(command(cluster_, now_)); }
  // Its start counts from now.
  Result<Booking> book(BookingRequest request, Duration from_now = 0s);
  Result<Booking> unbook(const std::string& name);
  Result<> drain(const std::string& node, const std::string& user = "root");
  Result<> resume(const std::string& node);
  Result<> remove(const std::string& node);
  Result<> reconfigure(const std::string& config_yaml);

  // A task's process ends. If it had been told to stop, it has stopped.
  void exit(const TaskId& task, int code = 0, Ending cause = Ending::kExited);
  // All the ranks of its latest attempt that still run.
  void exit_all(JobId job, int code = 0);
  void pass(Duration time);
  // As its agent would, now and on each connection.
  void report(const std::string& node, NodeHealth health);
  void disconnect(const std::string& node);
  void connect(const std::string& node);
  void reboot(const std::string& node);
  // From what was stored, through JSON. Agents stay away until they are connected.
  void restart_server();

  [[nodiscard]] Instant now() const { return now_; }
  [[nodiscard]] const control::Cluster& cluster() const { return cluster_; }
  [[nodiscard]] const Job& job(JobId id) const { return stored_jobs_.at(id); }
  [[nodiscard]] JobState state(JobId id) const { return job(id).state; }
  [[nodiscard]] const std::map<JobId, Job>& jobs() const { return stored_jobs_; }
  [[nodiscard]] const std::map<std::string, ServicePtr>& services() const { return stored_services_; }
  [[nodiscard]] const std::map<JobId, PipelinePtr>& pipelines() const { return stored_pipelines_; }
  [[nodiscard]] Reason reason(JobId id);
  [[nodiscard]] std::vector<std::string> nodes_of(JobId id) const;
  [[nodiscard]] control::NodeStatus node(const std::string& name) const {
    return cluster_.node(name).value();
  }
  [[nodiscard]] std::vector<std::string> node_names() const;
  [[nodiscard]] std::vector<TaskId> processes() const;
  // The nodes that are fetching its inputs.
  [[nodiscard]] std::vector<std::string> fetching(JobId job) const;
  void end_fetch(JobId job, const std::string& node, const std::string& failure = {});
  [[nodiscard]] const std::map<TaskId, control::StopTask>& stops() const { return stops_; }
  [[nodiscard]] const std::vector<std::string>& budget_news() const { return budget_news_; }
  // Every record and order so far, for comparing two runs.
  [[nodiscard]] const std::string& transcript() const { return transcript_; }

 private:
  struct Machine {
    bool connected = false;
    int boots = 0;
    NodeHealth health;
    std::map<TaskId, std::optional<TaskEnd>> tasks;
    std::set<JobId> fetches;
  };

  template <class T>
  T settled(T result) {
    settle();
    return result;
  }
  void settle();
  void store(const Changes& changes);
  void deliver(const control::Effect& effect);
  void check_allocations() const;
  void check_jobs();

  Instant now_{1000s};
  Config config_;
  control::Cluster cluster_;
  std::map<std::string, Machine> machines_;
  std::map<JobId, Job> stored_jobs_;
  std::map<std::string, Node> stored_nodes_;
  std::vector<Booking> stored_bookings_;
  std::vector<PoolHistory> stored_pools_;
  std::map<std::string, ServicePtr> stored_services_;
  std::map<JobId, PipelinePtr> stored_pipelines_;
  std::map<std::string, CronSchedulePtr> stored_schedules_;
  std::map<std::string, Spending> stored_spending_;
  std::vector<std::string> budget_news_;
  JobId next_job_{1};
  std::set<TaskId> ever_started_;
  std::map<TaskId, control::StopTask> stops_;
  std::string transcript_;
};

[[nodiscard]] User user_named(const std::string& name);

// How many seeds a random test tries: `usual`, times MUSTER_TEST_EFFORT if that is set.
[[nodiscard]] unsigned seeds(unsigned usual);

// "n[1-COUNT]", each with 8 h100, 64 CPUs and 512G.
[[nodiscard]] std::string gpu_nodes(int count);

}  // namespace muster::testing
