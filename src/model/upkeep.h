#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/job_spec.h"
#include "model/node.h"
#include "model/time.h"

// How a site wants its nodes looked after, and who is to hear of trouble.
namespace muster {

// It passes if it exits with 0 in time.
struct Check {
  std::string name;
  Command command;
  std::optional<Duration> every;
  bool before_job = false;
  bool after_job = false;
  Duration timeout = 1min;
  HostList nodes;  // If empty, all.
};

// A number of nodes, or a percentage of them.
struct NodeCount {
  int count = 0;
  bool is_percentage = false;

  // A percentage above 0 is at least one node.
  [[nodiscard]] std::int64_t out_of(std::int64_t nodes) const {
    return is_percentage && count > 0 ? std::max<std::int64_t>(nodes * count / 100, 1) : count;
  }
};

// So many jobs of so many users have failed on a node, and none has succeeded in between.
struct Quarantine {
  int failures = 6;  // 0 for never.
  int users = 3;
  Duration within = 1h;
};

struct HealthRules {
  Duration gpu_interval = 5s;
  std::vector<Check> checks;
  Duration recheck = 1min;  // For a check that fails.
  Command repair;
  Command reboot;
  Duration hook_timeout = 1h;
  NodeCount max_drained{.count = 20, .is_percentage = true};
  Quarantine quarantine;
};

enum class AlertKind : std::uint8_t {
  kJobStarted,
  kJobCompleted,
  kJobFailed,
  kJobTimeout,
  kJobCancelled,
  kJobRequeued,
  kJobStalled,
  kNodeDown,
  kNodeLost,
  kNodeUp,
  kNodeDrained,
  kNodeResumed,
  kCheckFailed,
  kGpuDegrading,
  kGpuFailed,
  kGpuHealthy,
  kBudgetNear,
  kBudgetSpent,
};

// Either a webhook or a command.
struct AlertReceiver {
  std::string url;
  std::string secret;
  Command command;
  std::vector<AlertKind> events;  // If empty, those that mean trouble or its end.
  Duration timeout = 10s;
};

}  // namespace muster
