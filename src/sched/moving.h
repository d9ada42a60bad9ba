#pragma once

#include <optional>

#include "sched/board.h"
#include "sched/decision.h"

// Defragmenting: a claim whose victims all save their work, and all have somewhere else to go at once.
namespace muster::sched {

// If that lets the job start before `otherwise`, gives it its claim and keeps the room for those that move.
// Requires: no limit stops it.
[[nodiscard]] std::optional<Evict> try_moves(Board& board, Waiter& job, Instant otherwise);

// Gives each job that has left its old place a claim on its new one, or frees that if the job is gone. Finds
// a new place for each that has lost it to a restart.
void claim_landings(Board& board);

}  // namespace muster::sched
