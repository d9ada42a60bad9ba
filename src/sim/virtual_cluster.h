#pragma once

#include <absl/container/btree_set.h>

#include <boost/unordered/unordered_flat_map.hpp>
#include <functional>
#include <optional>

#include "control/cluster.h"
#include "sim/virtual_providers.h"

namespace muster::sim {

// The real core in virtual time, with nodes that do exactly as they are told. Starting costs nothing, and a
// job that is told to stop holds its room for its whole grace.
class VirtualCluster {
 public:
  struct Fate {
    Instant at;
    int exit_code = 0;
  };
  struct Hooks {
    // When its live attempt ends if it is left alone; nothing if never.
    std::function<std::optional<Fate>(const Job&)> fate_of;
    std::function<void(const JobPtr&)> on_change;
  };

  // Jobs that run already go on.
  VirtualCluster(control::Cluster cluster, Instant now, Hooks hooks);

  [[nodiscard]] control::Cluster& cluster() { return cluster_; }
  [[nodiscard]] VirtualProviders& providers() { return providers_; }
  [[nodiscard]] const VirtualProviders& providers() const { return providers_; }
  [[nodiscard]] Instant now() const { return now_; }
  [[nodiscard]] std::optional<Instant> next_end() const;
  [[nodiscard]] std::optional<Instant> next_event() const;

  // Ends what is due by then, without deciding. Requires: no event is earlier.
  void advance_to(Instant time);
  // Every attempt that has a task there ends at once, on all its nodes.
  void fail_node(const std::string& name);
  // Its cloud takes its machine back after so long, if it has one that is up.
  void reclaim(const std::string& name, Duration notice);
  // As the node's agent would report it. A GPU that fails ends its attempts at once too.
  void grade_gpu(const std::string& name, int index, GpuGrade grade);
  // Until nothing more happens at this instant. Returns a count of the work that it took.
  std::int64_t decide();

 private:
  struct End {
    Instant at;
    Ending cause = Ending::kExited;
    int exit_code = 0;
  };

  // Returns whether that has changed the cluster.
  bool obey();
  void take_away(const std::string& name);
  void plan_end(const Job& job);
  void end_attempt(JobId id);

  control::Cluster cluster_;
  Instant now_;
  Hooks hooks_;
  VirtualProviders providers_;
  boost::unordered_flat_map<JobId, End> ends_;
  absl::btree_set<std::pair<Instant, JobId>> calendar_;
};

}  // namespace muster::sim
