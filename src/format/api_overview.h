#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "format/api_cluster.h"

// The whole cluster at a glance.
namespace muster::api {

// Each GPU is in one of allocated, free, offline and unfit.
struct GpuCounts {
  MilliGpus total;
  MilliGpus allocated;
  MilliGpus free;
  MilliGpus offline;
  MilliGpus unfit;
  MilliGpus stranded;
  MilliGpus unhealthy;
  MilliGpus measured;
  MilliGpus busy;

  GpuCounts& operator+=(const GpuCounts& more);
};

struct RecentWaits {
  std::int64_t starts = 0;
  double median = 0;
  double p95 = 0;
};

struct Waiter {
  JobRef job;
  std::int64_t count = 1;
  std::string name;
  std::string user;
  std::string queue;
  MilliGpus gpus;
  Instant since;
  std::optional<Reason> reason;
};

enum class Trouble : std::uint8_t {
  kStorage,
  kNodesDown,
  kUnhealthyGpus,
  kFailingChecks,
  kDrained,
  kStalledJobs,
  kDoomedJobs,
  kIdleJobs,
  kBudgets
};

struct Attention {
  Trouble kind = Trouble::kStorage;
  std::int64_t count = 0;
  std::vector<std::string> subjects;
  std::string text;
};

struct Overview {
  Instant at;
  GpuCounts gpus;
  std::map<std::string, GpuCounts> gpus_by_model;
  MilliCpus cpus;
  MilliCpus cpus_allocated;
  std::map<std::string, std::int64_t> nodes;
  std::int64_t running = 0;
  std::int64_t waiting = 0;
  std::int64_t blocked = 0;
  RecentWaits waits;
  std::vector<Waiter> longest_waiting;
  std::vector<QueueStatus> queues;
  std::vector<Attention> attention;
};

}  // namespace muster::api

namespace muster::format {

[[nodiscard]] Names names_of(Tag<api::Trouble>);
[[nodiscard]] const Record& record_of(Tag<api::Overview>);

}  // namespace muster::format
