#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "sched/shape.h"
#include "sched/supply.h"

namespace muster::sched {

// Which cluster a placement is tried against.
enum class Horizon : std::uint8_t {
  kNow,       // What is free.
  kOnceIdle,  // The available nodes, emptied.
  kEver,      // Every known node, emptied.
};

// `count` tasks of one group, on as many nodes that are alike.
struct Pick {
  int group = 0;
  KindIndex kind = 0;
  Resources free;  // What those nodes have free beforehand.
  Resources demand;
  int count = 0;
};

struct Fit {
  std::vector<Pick> picks;  // As many as were found, even if too few.
  int missing = 0;          // Tasks that found no node.

  [[nodiscard]] bool whole() const { return missing == 0; }
};

// Gives each task a node of its own: the fullest that fits, and for work without GPUs a node without any.
// With `in_turn`, kinds of node for which an earlier job waits are out of bounds.
//
// Starting a job, refusing one and explaining a wait all call this, so they can't disagree.
// O(classes of equal nodes).
[[nodiscard]] Fit best_fit(const Supply& supply, const Shape& shape, Horizon horizon,
                           std::optional<JobId> in_turn = std::nullopt);

}  // namespace muster::sched
