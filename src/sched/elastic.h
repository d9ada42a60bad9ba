#pragma once

#include <optional>
#include <vector>

#include "sched/board.h"
#include "sched/decision.h"
#include "sched/timeline.h"

// An elastic job waits, reserves and evicts as one of its fewest nodes. To change its size it is stopped, and
// a Landing keeps its new room meanwhile.
namespace muster::sched {

// Its best room at the largest size that fits, above `above` nodes and up to `most`.
[[nodiscard]] std::optional<std::vector<Spot>> largest_room(Board& board, const Viewpoint& view, int above,
                                                            int most);
// The same spots, by the offers of the job's own shape, which outlast the pass. Requires: it has one group.
[[nodiscard]] std::vector<Spot> as_offered_to(const Waiter& job, std::vector<Spot> spots);

// Into room that nobody has or waits for, once it has cooled down. Its inputs may have to go there first.
[[nodiscard]] Decision try_growth(Board& board, JobId id);
// Keeps for each elastic victim the nodes that it can stay on, and notes their number. Requires: the claimant
// has its claim.
void shrink_where_possible(Board& board, Evict& eviction);
// Likewise for one that is stopping, since it has lost a node.
void keep_what_is_left(Board& board, JobId id);

[[nodiscard]] Instant end_of_cooldown(const Running& job);

}  // namespace muster::sched
