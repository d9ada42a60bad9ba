#pragma once

#include <span>
#include <vector>

#include "sched/board.h"
#include "sched/decision.h"

// Using room that is held for another job. For a claim, the victims must be marked as taken.
namespace muster::sched {

// Notes in `start` whose room the job would use at these spots.
void note_what_it_fills(const Board& board, const Waiter& job, std::span<const Spot> spots, int turn,
                        Start& start);

// Whether a claimant only takes the place of its victims there. Then it keeps nothing from a job that waits
// for some day, since the room was not about to fall free.
[[nodiscard]] bool only_swaps(const Waiter& job, const Spot& spot);

// Those to whom the claimant would yield once it has started.
[[nodiscard]] std::vector<JobId> filled_by_claim(const Board& board, const Waiter& job,
                                                 std::span<const Spot> spots);

}  // namespace muster::sched
