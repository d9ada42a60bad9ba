#pragma once

#include <absl/container/btree_set.h>

#include <boost/unordered/unordered_flat_map.hpp>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "model/node.h"

namespace muster::control {

struct NodeState {
  NodePtr node;
  absl::btree_set<TaskId> tasks;    // That hold resources here.
  std::set<TaskId> stale;           // That the cluster has given up on, and that have yet to die.
  std::set<JobId> fetches;          // That it has been told to make.
  std::vector<std::string> cached;  // Inputs, as its agent has named them.
  std::optional<Instant> check_at;  // While it is down, and has not been given up on.
  std::optional<Instant> stuck_at;  // When the tasks on its failed GPUs should be long gone.
  Instant last_used;
};

// Nodes in the order of their names, and by name in O(1). An entry keeps its address until it is erased.
class NodeTable {
 public:
  using InOrder = std::map<std::string, NodeState, NameOrder>;

  NodeTable() = default;
  NodeTable(const NodeTable&) = delete;
  NodeTable& operator=(const NodeTable&) = delete;

  // Adds it if need be.
  NodeState& operator[](const std::string& name) {
    auto& [key, slot] = *in_order_.try_emplace(in_order_.end(), name);
    return *(by_name_[key] = &slot);
  }
  void erase(const std::string& name) {
    by_name_.erase(name);
    in_order_.erase(name);
  }

  // Null if there is none.
  [[nodiscard]] const NodeState* find(std::string_view name) const {
    const auto found = by_name_.find(name);
    return found == by_name_.end() ? nullptr : found->second;
  }
  [[nodiscard]] bool contains(std::string_view name) const { return by_name_.contains(name); }
  [[nodiscard]] NodeState& at(std::string_view name) { return *by_name_.at(name); }
  [[nodiscard]] const NodeState& at(std::string_view name) const { return *by_name_.at(name); }
  [[nodiscard]] const InOrder& in_order() const { return in_order_; }

 private:
  InOrder in_order_;
  boost::unordered_flat_map<std::string_view, NodeState*> by_name_;
};

}  // namespace muster::control
