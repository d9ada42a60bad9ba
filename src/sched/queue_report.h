#pragma once

#include <vector>

#include "model/queue_status.h"
#include "sched/board.h"

namespace muster::sched {

// Each queue before those beneath it.
[[nodiscard]] std::vector<QueueStatus> report_queues(Board& board);

// A count in one of the board's dimensions, as a size if that is one.
[[nodiscard]] Quantity quantity_of(const Board& board, Dimension dimension, std::int64_t count);

}  // namespace muster::sched
