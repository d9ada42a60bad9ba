#pragma once

#include <functional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "model/error.h"

namespace muster::agent {

// One mounted hierarchy of cgroups, and what it enforces for us. A machine may have any mix of versions.
struct Hierarchy {
  std::string parent;  // The agent's own cgroup there, beneath which each task gets one.
  bool is_v2 = false;
  bool limits_memory = false;
  bool limits_cpu = false;
  bool limits_pids = false;
  bool fences_devices = false;

  // Anyone who finds the parent empty may remove it, so anyone may have to make it again.
  [[nodiscard]] Result<> make_parent() const;
};

// The cgroups of one agent. muster writes to no cgroup outside them.
struct CgroupTree {
  std::vector<Hierarchy> hierarchies;  // None without root.

  // Makes the parents, and adds a warning for each limit that can't be enforced.
  [[nodiscard]] static CgroupTree set_up(const std::string& name, bool has_gpus,
                                         std::vector<std::string>& warnings);

  [[nodiscard]] bool can_fence_devices() const;

  // One word for each hierarchy, for a supervisor's command line.
  [[nodiscard]] std::vector<std::string> to_words() const;
  [[nodiscard]] static CgroupTree from_words(const std::vector<std::string>& words);

  // Kills and removes the cgroups of supervisors that are gone. Returns those supervisors
  // whose tasks' processes have yet to die.
  [[nodiscard]] std::set<std::string> clear_abandoned(
      const std::function<bool(const std::string& supervisor)>& is_alive) const;
  void remove_empty_parents() const;
};

// Where the parents would be, from the texts of /proc/self/mountinfo and /proc/self/cgroup. Which controllers
// a v2 hierarchy has is not known until its parent has been made.
[[nodiscard]] std::vector<Hierarchy> find_hierarchies(std::string_view mounts, std::string_view own_cgroups,
                                                      const std::string& name);

// Both include the cgroups beneath it.
void kill_cgroup(const std::string& path);
[[nodiscard]] bool remove_cgroup(const std::string& path);
[[nodiscard]] std::vector<pid_t> processes_in(const std::string& cgroup);

}  // namespace muster::agent
