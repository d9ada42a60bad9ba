#pragma once

#include "sched/board.h"

namespace muster::sched {

// Whether another job could, and might, evict the claimant as soon as that started, so that its victims would
// have been stopped for nothing. They must be marked as taken.
[[nodiscard]] bool would_lose_its_claim(Board& board, const Waiter& job, const Promise& claim);

}  // namespace muster::sched
