#pragma once

#include <string>

#include "sched/board.h"
#include "sched/quota.h"

namespace muster::sched {

// Why a job has not started, from the same tests that keep it waiting, in the same order.
[[nodiscard]] Reason explain(Board& board, const Waiter& job);
// Whether those tests would all pass.
[[nodiscard]] bool could_start(Board& board, const Waiter& job, int turn);

// "needs 8 CPUs; queue 'vision' may use 64, and 60 are in use".
[[nodiscard]] std::string to_text(const Board& board, const Shortage& shortage);

}  // namespace muster::sched
