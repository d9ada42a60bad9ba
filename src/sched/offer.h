#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "sched/census.h"
#include "sched/node_kind.h"

namespace muster::sched {

// Conditions that tell nodes of one kind apart.
struct NodeFilter {
  Labels labels;
  std::optional<std::vector<std::string>> only;  // In order,
  std::vector<std::string> except;               // like these.
  std::vector<Alternatives> selectors;
  std::vector<Bond> bonds;

  [[nodiscard]] bool empty() const {
    return labels.empty() && !only && except.empty() && selectors.empty() && bonds.empty();
  }
  friend auto operator<=>(const NodeFilter&, const NodeFilter&) = default;
};

// The nodes that pass a filter, by their numbers. NodeIndex keeps it up to date.
struct Selection {
  std::vector<bool> has;
  std::vector<int> members;
  std::vector<Census::CountPtr> counts;  // One for each bond,
  std::uint64_t changes_seen = 0;        // and how often those and the nodes had changed.
};

// What one task takes on a kind of node, with defaults filled in, and what it counts for there.
struct Offer {
  KindIndex kind = 0;
  Amounts demand;
  std::vector<Piece> pieces;  // If it takes a part of a card, any one of these. All are of one size.
  std::shared_ptr<const Selection> selection;  // Null for all of the kind.
  int model = 0;                               // A gang's nodes must agree in this.
  Charge charge;
  double price = 0;  // Of the node, if it is rented.

  [[nodiscard]] GpuShare gpus() const {
    return pieces.empty() ? kWholeGpu * demand.of[0] : pieces.front().share;
  }
};

}  // namespace muster::sched
