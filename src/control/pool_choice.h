#pragma once

#include <optional>
#include <string>
#include <vector>

#include "control/state.h"

// Which pools a job may have nodes of, and in what order. Deciding and explaining both ask here.
namespace muster::control {

// Whose rent a budget can't spare, beside what has been pledged.
[[nodiscard]] std::uint64_t pools_too_dear(const State& state, const Job& job);
// That it may not run in for now, not even on nodes that are on: those that are too dear, and spot ones if
// its deadline is at risk.
[[nodiscard]] std::uint64_t shut_pools(const State& state, const Job& job);
// From when it could not afford one more reclaim at the worst moment. Instant::max() if that does not matter.
[[nodiscard]] Instant at_risk_from(const State& state, const Job& job);

// Of those whose nodes would suit it, the cheapest for the work that it would keep first.
[[nodiscard]] std::vector<const Pool*> pools_for(const State& state, const Job& job);

struct Obstacle {
  std::string text;  // It follows the pool's name.
  Instant until = Instant::max();
};
// Why no node of that pool is to be started for the job now, if there is such a reason.
[[nodiscard]] std::optional<Obstacle> obstacle_to(const State& state, const Job& job, const Pool& pool);

[[nodiscard]] int fewest_nodes(const JobSpec& spec);
// Of running in that pool to its time limit, or without one for an hour.
[[nodiscard]] double rent_for(const Job& job, const Pool& pool);

// What the pools are doing for the job, or why nothing. Empty if none would suit it.
[[nodiscard]] std::string pool_remark(const State& state, const Job& job);

}  // namespace muster::control
