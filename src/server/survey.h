#pragma once

#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "control/cluster.h"
#include "format/api_overview.h"

namespace muster::server {

class Engine;
class Meter;

// The state of the whole cluster, added up. The overview and the metrics both come from one.
struct Survey {
  static constexpr std::size_t kSubjects = 8;
  static constexpr std::size_t kLongestWaiting = 500;

  void begin(const Engine& engine, const Meter& meter);
  void add_node(const control::Cluster& cluster, const control::NodeStatus& status,
                std::span<const GpuReading> readings);
  // O(live jobs).
  void add_jobs(const control::JobTable::Snapshot& jobs);
  // `more` of `kind`, at that node or job.
  void note(api::Trouble kind, std::string subject, std::int64_t more = 1);
  // Adds the jobs, sums the models up, and puts what needs attention into words. On any thread.
  void finish(const control::JobTable::Snapshot& jobs);

  api::Overview overview;  // Without what depends on who asks.
  std::map<api::Trouble, api::Attention> troubles;
  std::vector<BudgetStatus> budgets;
  std::vector<JobPtr> longest_waiting;
  std::map<std::string, Instant> oldest_in_queue;
};

// Since it was submitted, requeued or released.
[[nodiscard]] Instant waiting_since(const Job& job);

}  // namespace muster::server
