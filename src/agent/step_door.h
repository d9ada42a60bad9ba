#pragma once

#include <map>

#include "agent/step_runner.h"
#include "agent/task_cgroup.h"

namespace muster::agent {

// A supervisor's side of its task's steps. It starts a runner for each, and hands it connections and orders.
class StepRunners {
 public:
  // Both must outlive this.
  StepRunners(const protocol::Launch& launch, TaskCgroup& cgroup) : launch_(&launch), cgroup_(&cgroup) {}

  // Starts the step's runner if it has none. Requires: the caller has one thread.
  void tell(int step, const RunnerOrder& order, const os::Fd& connection = {});
  void tell_all(const RunnerOrder& order) const;
  [[nodiscard]] bool has(int step) const { return runners_.contains(step); }
  [[nodiscard]] bool is_runner(pid_t pid) const;
  void note_exit(pid_t pid);
  // Rises whenever a watched job's steps have written to their users.
  [[nodiscard]] std::int64_t count_output();

 private:
  struct Runner {
    pid_t pid = 0;
    os::Fd orders;
  };

  const protocol::Launch* launch_;
  TaskCgroup* cgroup_;
  std::map<int, Runner> runners_;
  std::int64_t outputs_ = 0;
};

// A connection that an agent has made to a supervisor's door for a step's user.
struct StepVisit {
  protocol::OpenStep wanted;
  os::Fd connection;
};
[[nodiscard]] Result<os::Fd> knock(const std::string& door, const protocol::OpenStep& wanted);
[[nodiscard]] std::optional<StepVisit> answer_door(const os::Fd& door);

}  // namespace muster::agent
