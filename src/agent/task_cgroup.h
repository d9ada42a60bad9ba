#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "agent/cgroup_tree.h"
#include "os/fd.h"
#include "protocol/messages.h"

namespace muster::agent {

// One task's cgroup in each hierarchy. It is made ahead of its task, and removed when this is destroyed.
// Without hierarchies every call does nothing, and `fork_into` is a plain fork.
class TaskCgroup {
 public:
  struct Usage {
    std::optional<Bytes> peak_memory;
    std::int64_t memory_kills = 0;
    std::int64_t forks_refused = 0;
  };

  [[nodiscard]] static Result<TaskCgroup> make(const CgroupTree& tree, const std::string& name);
  TaskCgroup(TaskCgroup&& other) noexcept = default;
  TaskCgroup& operator=(TaskCgroup&& other) noexcept;
  ~TaskCgroup();

  [[nodiscard]] Result<> limit(const protocol::Launch& launch) const;
  // Like fork. The child must call `join` before anything else.
  [[nodiscard]] pid_t fork_into();
  [[nodiscard]] Result<> join() const;

  [[nodiscard]] bool exists() const { return !members_.empty(); }
  [[nodiscard]] std::vector<pid_t> processes() const;
  void kill() const;
  [[nodiscard]] Usage usage(bool with_refusals = false) const;

 private:
  struct Member {
    Hierarchy hierarchy;
    std::string path;
    os::Fd door;  // In v2 the folder, to be born into; in v1 its list of threads.
  };

  TaskCgroup() = default;

  std::vector<Member> members_;
  bool born_inside_ = false;
};

}  // namespace muster::agent
