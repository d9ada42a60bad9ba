#pragma once

#include "sched/board.h"

// Scheduler documents each call.
namespace muster::sched {

[[nodiscard]] Result<> admit(Board& board, JobSpec& spec, const User& owner);
[[nodiscard]] int fewest_nodes(Board& board, const JobSpec& spec, const TaskGroup& group, const User& owner);
[[nodiscard]] std::vector<std::string> surprises(Board& board, const JobSpec& spec, const User& owner);

}  // namespace muster::sched
