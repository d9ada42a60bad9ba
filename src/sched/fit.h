#pragma once

#include <vector>

#include "sched/timeline.h"

// Whether a job has room. Where it had best go is for `placement`.
namespace muster::sched {

struct Fit {
  std::vector<Spot> spots;  // Some that would do, if it is whole.
  int missing = 0;          // Tasks that found no node.
  int held_back = 0;        // Of those, how many would have, but for room that is held.
  const NodeSlot* a_held_node = nullptr;
  Duration longest = kForever;  // No job of this shape that runs longer would fit.

  // Of the first group that does not fit even so: how many nodes have room for it, and how many of those it
  // could use together.
  int group = 0;
  int with_room = 0;
  int of_one_model = 0;
  int together = 0;

  [[nodiscard]] bool whole() const { return missing == 0; }
};

// Gives each task a seat in which it can stay for `length`. Starting a job, putting its shape to
// sleep and explaining its wait all call this, so they can't disagree. O(tasks, and nodes that have room but
// are of no use).
[[nodiscard]] Fit find_room(NodeIndex& nodes, const Offers& offers, const Viewpoint& view, Duration length);

enum class Counting : std::uint8_t { kAll, kExpected, kAvailable };

// Whether there are enough such nodes, were they all empty. O(kinds), or up to O(nodes) for a job that
// selects nodes or cares for domains.
[[nodiscard]] bool enough_nodes(NodeIndex& nodes, const ShapeClass& shape, const Offers& offers,
                                Counting counting);

}  // namespace muster::sched
