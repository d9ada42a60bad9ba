#pragma once

#include <optional>

#include "server/launch.h"

// What a task is told of itself and of its GPUs.
namespace muster::server {

// Requires: the job has that task.
[[nodiscard]] Environment variables_of(const Job& job, const TaskId& task, const Node& node,
                                       const LaunchSite& site);

// The task's MIG instance, if it has one. It has a UUID if an administrator made it.
[[nodiscard]] std::optional<MigInstance> instance_of(const Task& task, const TaskGroup& group,
                                                     const Hardware& hardware);
// Of a shared card whose size is known.
[[nodiscard]] std::optional<Bytes> memory_share_of(const Task& task, const TaskGroup& group,
                                                   const Hardware& hardware);

}  // namespace muster::server
