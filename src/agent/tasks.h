#pragma once

#include <sys/types.h>

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "agent/cgroup_tree.h"
#include "agent/folders.h"
#include "net/loop.h"
#include "protocol/messages.h"

namespace muster::agent {

// This node's tasks, and the pool of supervisors that run them. A task is known from its launch until the
// server says to forget it, across restarts of the agent.
class Tasks {
 public:
  struct Hooks {
    // What an earlier agent left has been taken over. Launch nothing before.
    std::function<void()> on_adopted;
    std::function<void(const protocol::Ended&)> on_ended;
    std::function<void(const protocol::Activity&)> on_activity;
  };

  Tasks(net::Loop& loop, Folders folders, CgroupTree cgroups, Hooks hooks);
  ~Tasks();

  // Both require that the task is not known. The second ends it unstarted.
  void launch(const protocol::Launch& launch);
  void refuse(const TaskId& task, Ending cause, std::string why) {
    end_without_status(task, cause, std::move(why));
  }
  // To the task's supervisor, if it runs.
  void pass_on(const TaskId& task, const protocol::Message& order);
  [[nodiscard]] Result<os::Fd> open_step(const protocol::OpenStep& wanted) const;
  void forget(const TaskId& task);
  void tell_those_that_share(const protocol::GpuProcesses& found);
  void tell_those_that_are_watched(const protocol::IdleGpus& idle);

  [[nodiscard]] bool any_shares_a_gpu() const;
  [[nodiscard]] std::set<int> cpus_taken() const;
  [[nodiscard]] bool knows(const TaskId& task) const {
    return running_.contains(task) || ended_.contains(task);
  }
  [[nodiscard]] bool is_running(const TaskId& task) const { return running_.contains(task); }
  [[nodiscard]] std::vector<TaskId> running() const;
  [[nodiscard]] const std::map<TaskId, protocol::Ended>& ended() const { return ended_; }

 private:
  struct Supervisor;

  void adopt();
  void finish_adopting();
  Supervisor& attach(const std::string& name, os::Fd connection);
  [[nodiscard]] Result<Supervisor*> start_supervisor();
  void keep_one_idle();
  void receive(Supervisor& supervisor, protocol::Message message);
  void lose(Supervisor& supervisor);
  void dismiss(Supervisor& supervisor);
  void bury_orphans(Duration pause = 20ms);
  void end(protocol::Ended ended);
  void end_without_status(const TaskId& task, Ending cause, std::string message);

  net::Loop& loop_;
  Folders folders_;
  CgroupTree cgroups_;
  Hooks hooks_;
  std::map<std::string, std::unique_ptr<Supervisor>> supervisors_;
  std::vector<Supervisor*> idle_;
  std::set<std::string> awaited_;          // Found at start, and yet to say whether they have a task.
  std::map<pid_t, net::Watch> children_;   // To reap.
  std::map<TaskId, std::string> running_;  // To its supervisor's name. If that one is gone, it is an orphan.
  std::map<TaskId, protocol::Ended> ended_;
  net::Timer adopting_;
  net::Timer burying_;
  net::Timer trimming_;
};

}  // namespace muster::agent
