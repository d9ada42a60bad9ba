#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "model/pods.h"

namespace muster::sched {

// A pod on a node, as other pods' rules see it. Any other task has neither.
struct Resident {
  const Labels* labels = nullptr;
  const std::vector<Tie>* ties = nullptr;
};

// A tie, as it binds one group of a waiting job.
struct Bond {
  Tie tie;
  bool matches_itself = false;
  bool is_anothers = false;  // The pods that have this tie shun the group.

  friend auto operator<=>(const Bond&, const Bond&) = default;
};

// Counts, node by node, the pods that some rule is about. A pod costs O(distinct selectors that are asked
// about).
class Census {
 public:
  struct Count {
    std::map<int, int> on_node;  // By its number. Never 0.
    std::uint64_t changes = 0;

    void add(int node, int times);
  };
  // It is kept up to date for as long as it is held.
  using CountPtr = std::shared_ptr<Count>;

  // Returns whether any count has changed.
  bool add(int node, const Resident& pod, int times);

  // The second is true if it is new. The caller then adds the pods that are there already.
  [[nodiscard]] std::pair<CountPtr, bool> matching(const Selector& selector);
  [[nodiscard]] CountPtr holding(const Tie& tie);
  void drop_unused();

  // The ties of the pods on the nodes that shun any of these.
  [[nodiscard]] std::vector<Bond> shunning(std::span<const Pod> pods) const;
  // Those that it may answer with, and would not have at the last call.
  [[nodiscard]] std::vector<Tie> take_new_ties() { return std::exchange(new_ties_, {}); }

 private:
  std::map<Selector, CountPtr> matching_;
  std::map<Tie, CountPtr> holding_;
  std::vector<Tie> new_ties_;
};

[[nodiscard]] bool is_about_any(const Tie& tie, std::span<const Pod> pods);

// What one bond allows at one instant.
class Verdict {
 public:
  Verdict(const Bond& bond, const Census::Count& count) : bond_(bond), count_(count) {}

  // Give it all nodes, and then ask.
  void consider(int number, const Labels& labels, std::span<const std::string> taints);
  [[nodiscard]] bool allows(const Labels& labels);

 private:
  const Bond& bond_;
  const Census::Count& count_;
  std::map<std::string_view, int> in_domain_;
  std::optional<int> fewest_;
};

}  // namespace muster::sched
