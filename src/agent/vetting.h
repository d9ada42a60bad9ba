#pragma once

#include <functional>
#include <map>
#include <set>
#include <vector>

#include "agent/checks.h"
#include "agent/gpu_monitor.h"
#include "agent/tasks.h"

namespace muster::agent {

// Holds a task back until the checks before it have passed, and its end until its GPUs have been looked at
// and the checks after it have run. To the server it runs meanwhile, so its room goes to nobody else.
class Vetting {
 public:
  struct Hooks {
    std::function<void(protocol::Launch&)> start;
    std::function<void(const protocol::Ended&)> on_ended;
    // Has the step's user come again, with all that it has said so far.
    std::function<void(const protocol::OpenStep&)> hang_up;
  };

  Vetting(Tasks& tasks, Checks& checks, GpuMonitor& gpus, Hooks hooks)
      : tasks_(tasks), checks_(checks), gpus_(gpus), hooks_(std::move(hooks)) {}

  // Requires: the task is not known.
  void launch(protocol::Launch launch);
  void pass_on(const TaskId& task, const protocol::Message& order);
  // Whether the task has yet to start. The step then waits for that, however long the checks take.
  [[nodiscard]] bool holds_back(const protocol::OpenStep& step);
  // For each end that `tasks` has, also from before a restart.
  void take_end(const protocol::Ended& ended);
  void forget(const TaskId& task);

  [[nodiscard]] bool knows(const TaskId& task) const {
    return unstarted_.contains(task) || tasks_.knows(task);
  }
  [[nodiscard]] std::vector<TaskId> running() const;
  [[nodiscard]] std::vector<protocol::Ended> ended() const;

 private:
  struct Unstarted {
    protocol::Launch launch;
    std::optional<protocol::Message> retime;
    std::vector<protocol::OpenStep> steps;
  };

  void start(protocol::Launch& launch);
  void end_wait(const TaskId& task, const std::optional<TaskEnd>& refusal);
  void check_after(protocol::Ended ended);
  void release(const protocol::Ended& ended);

  Tasks& tasks_;
  Checks& checks_;
  GpuMonitor& gpus_;
  Hooks hooks_;
  std::map<TaskId, Unstarted> unstarted_;
  std::map<TaskId, Environment> started_;  // For the check after one whose supervisor can't describe it.
  std::set<TaskId> held_;
  std::map<TaskId, TaskEnd> explained_;
};

}  // namespace muster::agent
