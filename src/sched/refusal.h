#pragma once

#include "sched/board.h"

// Why a job is refused, with what the cluster does have.
namespace muster::sched {

// Each level, MIG profile, preferred model and node that the group names must exist.
[[nodiscard]] Result<> check_names(const Board& board, const TaskGroup& group);
[[nodiscard]] Result<> check_models(const Board& board, std::string_view field,
                                    const std::vector<std::string>& models);
// An empty name passes.
[[nodiscard]] Result<> check_level(const Board& board, std::string_view field, const std::string& level);

// Requires: there are too few nodes for that shape. O(nodes).
[[nodiscard]] Error why_it_never_fits(Board& board, const ShapeClass& shape);

}  // namespace muster::sched
