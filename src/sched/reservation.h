#pragma once

#include <optional>

#include "sched/board.h"

namespace muster::sched {

// The earliest room for a job that does not fit now, behind all that is promised already. If no time can be
// named, it is for some day, on the nodes that lack the least.
//
// It looks at the nodes that empty first, those that next free anything, and those that the job had before,
// with their domains if it needs one. So its cost follows the size of the job and not that of the cluster.
// Nothing if those are too few.
[[nodiscard]] std::optional<Promise> plan_reservation(Board& board, const Waiter& job, const Offers& offers);

// Whether some of the room that is reserved for it stands free.
[[nodiscard]] bool keeps_room_idle(Board& board, const Waiter& job);

}  // namespace muster::sched
