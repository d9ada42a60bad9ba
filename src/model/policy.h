#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "model/config.h"
#include "model/ids.h"

namespace muster {

// A queue in its place in the tree, with what it inherits filled in.
struct Queue {
  const QueueConfig* config = nullptr;
  const Queue* parent = nullptr;  // Null for the root, which stands for the cluster.
  QueueRules rules;
  int index = 0;
  std::string path;  // "/lab/vision". Empty for the root.

  [[nodiscard]] const std::string& name() const { return config->name; }
  [[nodiscard]] bool is_leaf() const { return config->queues.empty(); }
  [[nodiscard]] Order order() const { return rules.order.value_or(Order::kFair); }
  [[nodiscard]] bool weighs_run_times() const {
    return order() == Order::kShortest || rules.time_sharing.value_or(false);
  }
  [[nodiscard]] bool is_within(const std::string& ancestor) const;
};

// A checked configuration, indexed for the questions that scheduling asks of it. Immutable.
class Policy {
 public:
  explicit Policy(Config config);
  Policy(const Policy&) = delete;
  Policy& operator=(const Policy&) = delete;

  [[nodiscard]] const Config& config() const { return config_; }
  // The root first, and each queue before those beneath it.
  [[nodiscard]] const std::vector<Queue>& queues() const { return queues_; }
  // Null if there is none.
  [[nodiscard]] const Queue* find_queue(const std::string& name) const;
  // A path stays as it is, and a name that no queue has is taken to be at the top.
  [[nodiscard]] std::string path_of(const std::string& queue) const;
  // The leaf that `name` is, or for no name the user's default.
  [[nodiscard]] Result<const Queue*> leaf_for(const std::string& name, const User& user) const;

  // A bit for each of config().node_sets that has the node.
  [[nodiscard]] std::uint64_t sets_of(const std::string& node) const;
  // Both are null if there is none. A pool's position among config().pools is its bit.
  [[nodiscard]] const Pool* find_pool(const std::string& name) const;
  [[nodiscard]] const Pool* pool_of(const std::string& node) const;
  [[nodiscard]] std::uint64_t bit_of(const Pool& pool) const { return std::uint64_t{1} << position_of(pool); }
  [[nodiscard]] const std::vector<std::string>& nodes_of(const Pool& pool) const {
    return pool_nodes_[position_of(pool)];
  }
  // The names of the resources that nodes have, in order.
  [[nodiscard]] const std::vector<std::string>& node_resources() const { return node_resources_; }
  // One amount of that resource, to tell whether it is a size; nothing if no such resource is declared.
  [[nodiscard]] std::optional<Quantity> sample_of(const std::string& resource) const;
  [[nodiscard]] const std::set<std::string>& named_groups() const { return named_groups_; }

 private:
  void add(const QueueConfig& queue, const Queue* parent);
  void add(const Pool& pool);
  void add_resources(const Quantities& resources);
  [[nodiscard]] std::size_t position_of(const Pool& pool) const { return &pool - config_.pools.data(); }

  Config config_;
  QueueConfig root_;
  std::vector<Queue> queues_;
  std::unordered_map<std::string, const Queue*> by_name_;
  std::map<std::string, std::uint64_t> sets_;
  std::vector<std::vector<std::string>> pool_nodes_;
  std::map<std::string, const Pool*> pool_of_;
  std::vector<std::string> node_resources_;
  Quantities samples_;
  std::set<std::string> named_groups_;
};

[[nodiscard]] bool includes(const Audience& audience, const User& user, const Queue& queue);
// With an entry for each pool that rents its own.
[[nodiscard]] std::vector<NodeEntry> all_node_entries(const Config& config);
// With those of its pools.
[[nodiscard]] Prices prices_of(const Config& config);
[[nodiscard]] std::size_t count_queues(const std::vector<QueueConfig>& queues);

}  // namespace muster
