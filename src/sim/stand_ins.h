#pragma once

#include <span>
#include <string>
#include <vector>

#include "model/policy.h"
#include "sim/past.h"
#include "sim/scenario.h"

// A live cluster's past jobs, in the words of a scenario.
namespace muster::sim {

// One job for each of `jobs`, in their order, with the start of the period as time 0. Requires: they are
// whole, and no arrays.
[[nodiscard]] Scenario scenario_for(Config config, const Policy& present, std::span<const PastJob> jobs,
                                    Period period, std::vector<std::string>& notes);

}  // namespace muster::sim
