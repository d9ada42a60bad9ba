#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <tuple>

#include "control/cluster.h"

namespace muster::sim {

// Providers that do as they are asked, within a capacity. A machine joins after exactly its pool's boot time,
// and is deleted at once.
class VirtualProviders {
 public:
  // For each of those nodes, as it stands now. Returns whether the cluster was told anything.
  bool serve(control::Cluster& cluster, std::span<const NodePtr> nodes, Instant now);
  // It creates no machine beyond so many. Those that it has stay.
  void set_capacity(const std::string& pool, int machines) { capacity_[pool] = machines; }

  [[nodiscard]] std::optional<Instant> next_event() const;
  // Lets those join that are due. Returns a node that has been taken back by now, if there is one.
  std::optional<std::string> advance_to(control::Cluster& cluster, Instant now);
  [[nodiscard]] int refusals_in_a_row() const { return refusals_; }

 private:
  enum class Happening : std::uint8_t { kJoin, kReclaim };

  void create(control::Cluster& cluster, const Node& node, Instant now);

  std::map<std::string, int> capacity_;
  std::set<std::tuple<Instant, Happening, std::string, std::string>> calendar_;  // Node and machine.
  int refusals_ = 0;
};

}  // namespace muster::sim
