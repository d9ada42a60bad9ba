#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <span>

#include "sched/jobs.h"

namespace muster::sched {

// The places that a node has for one group's tasks, given where the job's earlier groups are. Usually that is
// one, or none if the job is there already. Where tasks stack, each further seat needs what those before it
// do as well. So any seats that have room by themselves have room together, and the searches can treat them
// as if they were nodes.
class Seating {
 public:
  Seating(const NodeIndex& nodes, const ShapeClass& shape, int group, std::span<const Spot> placed);

  [[nodiscard]] bool is_open(const NodeSlot& node) const {
    return (shape_.shape->shares_nodes || !taken_.contains(&node)) &&
           (!domain_ || node.place[domain_->level] == domain_->number);
  }

  // Calls `visit` with each seat that the node would have if it were empty, for as long as that returns true.
  template <class Visit>
  void each_seat(NodeSlot& node, const Offer& offer, Visit visit) const {
    if (!is_open(node)) return;
    Spot spot{.node = &node, .group = group_, .offer = &offer};
    if (!shape_.doubles_up) {
      visit(spot);
      return;
    }
    const auto before = taken_.find(&node);
    Amounts sum = before == taken_.end() ? Amounts{} : before->second;
    for (int left = seats_; left > 0 && nodes_.stocks()[offer.kind].kind.capacity.covers(sum += offer.demand);
         --left) {
      spot.sum = &*shape_.sums.insert(sum).first;
      if (!visit(spot)) return;
    }
  }

 private:
  struct Domain {
    int level = 0;
    int number = 0;
  };

  const NodeIndex& nodes_;
  const ShapeClass& shape_;
  int group_;
  int seats_;
  boost::unordered_flat_map<const NodeSlot*, Amounts> taken_;
  std::optional<Domain> domain_;  // To which all groups keep.
};

// The level in one domain of which all the job's groups are to be, if there is one.
[[nodiscard]] std::optional<int> common_level(const NodeIndex& nodes, const ShapeClass& shape);

}  // namespace muster::sched
