#pragma once

#include <functional>
#include <string>

#include "model/config.h"
#include "model/job.h"
#include "model/node.h"
#include "model/policy.h"
#include "protocol/messages.h"

namespace muster::server {

// What a task's variables depend on besides its job and its node.
struct LaunchSite {
  const Config& config;
  std::string master_address;
  std::string job_token;
  std::function<std::string(const std::string& node)> address_of;
};

// Both require: the job has that task.
[[nodiscard]] protocol::Launch launch_of(const Job& job, const TaskId& task, const Node& node,
                                         const LaunchSite& site);
// A task that only brings the inputs of that job or array into its node's cache.
[[nodiscard]] protocol::Launch fetch_of(const Job& job, const Config& config);
// Adds its isolation, its container and its secrets, which are given by name.
[[nodiscard]] Result<> add_confinement(protocol::Launch& launch, const Job& job, const Node& node,
                                       const Policy& policy,
                                       const std::map<std::string, std::string>& secrets);
[[nodiscard]] protocol::Care care_of(const Node& node, const Policy& policy);

// The line with which Slurm ends the log of a job that it has stopped, and that people search for. Nothing
// for other jobs.
[[nodiscard]] std::string stop_notice(const Job& job, const TaskId& task, Outcome outcome);
// The file that the job named for that stream, or nothing if the node keeps it. It is relative only if
// the job has no directory, and so runs in its owner's home.
[[nodiscard]] std::string named_output(const Job& job, const TaskId& task, OutputStream stream);

}  // namespace muster::server
