#pragma once

#include <vector>

#include "sched/board.h"
#include "sched/timeline.h"

namespace muster::sched {

struct Fit {
  std::vector<Spot> spots;  // As many as were found, even if too few.
  int missing = 0;          // Tasks that found no node.
  int held_back = 0;        // Nodes that have the room now, but not for long enough.
  const NodeSlot* a_held_node = nullptr;
  Duration longest = kForever;  // No job of this shape that runs longer would fit.

  [[nodiscard]] bool whole() const { return missing == 0; }
};

// Gives each task a node of its own on which it can stay for `length`: the fullest, and for work without GPUs
// one without any. Starting a job, putting its shape to sleep and explaining its wait all call this, so they
// can't disagree. O(tasks, and nodes that are held back).
[[nodiscard]] Fit best_fit(NodeIndex& nodes, const Offers& offers, const Viewpoint& view, Duration length);

// In rank order.
[[nodiscard]] std::vector<Task> tasks_at(std::vector<Spot> spots);

}  // namespace muster::sched
