#pragma once

#include <string>
#include <vector>

#include "agent/cgroup_tree.h"
#include "agent/folders.h"
#include "protocol/messages.h"

// A supervisor is a small process that runs one task at a time and owns its cgroup, its output and its exit
// status. It outlives its agent, and the next agent adopts it through its socket. It is reused from task to
// task, which saves starting a process for each, and ends when it has neither a task nor an agent.
namespace muster::agent {

inline constexpr const char* kSupervisorCommand = "supervise";
inline constexpr const char* kSupervisorName = "muster-task";  // Of its process.

// What follows kSupervisorCommand on its command line. Its listening socket is descriptor 3.
[[nodiscard]] std::vector<std::string> supervisor_arguments(const std::string& name, const Folders& folders,
                                                            const CgroupTree& cgroups);

// The whole life of that process. Returns its exit status.
[[nodiscard]] Result<int> supervise(const std::vector<std::string>& arguments);

// What an agent must know of a task that runs.
[[nodiscard]] protocol::Supervising summary_of(const protocol::Launch& launch);

}  // namespace muster::agent
