#pragma once

#include <optional>
#include <vector>

#include "sched/board.h"
#include "sched/timeline.h"

namespace muster::sched {

// The best room for a job that can stay there for its whole length: what it prefers; then the fewest and
// tightest domains; then one NVLink island; then what loses the least future use; then the fullest.
// Nothing if a group has taken what a later one needs, even though `find_room` may have a way.
//
// One task costs O(classes of nodes), up to a bound. A gang in a cluster with levels costs O(nodes with
// room).
[[nodiscard]] std::optional<std::vector<Spot>> best_room(Board& board, const Offers& offers,
                                                         const Viewpoint& view);

}  // namespace muster::sched
