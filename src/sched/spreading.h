#pragma once

#include <optional>
#include <vector>

#include "sched/board.h"
#include "sched/timeline.h"

namespace muster::sched {

// Room for a service's replica where the fewest of its siblings run: by the widest level of the topology
// first, and by node last. Nothing if it has no siblings, or no such room was found in a few tries. O(nodes).
[[nodiscard]] std::optional<std::vector<Spot>> room_away_from_siblings(Board& board, const Viewpoint& view);

}  // namespace muster::sched
