#pragma once

#include <span>
#include <string>
#include <vector>

#include "format/api_planning.h"
#include "model/policy.h"
#include "sim/past.h"
#include "sim/scenario.h"

// A live cluster's nodes and past jobs, in the words of a scenario.
namespace muster::sim {

// The configuration with every node declared: as its agent last described it, and as the configuration
// overrides that. If `config` lists nodes, that list replaces the one of `present`.
[[nodiscard]] Result<Config> with_all_nodes(Config config, const Config& present,
                                            std::span<const NodePtr> nodes);
// Requires: `config` has come from the above.
[[nodiscard]] Result<> resize(Config& config, const api::WhatIfRequest& request);

// One job for each of `jobs`, in their order, with the start of the period as time 0. Requires: they are
// whole, and no arrays.
[[nodiscard]] Scenario scenario_for(Config config, const Policy& present, std::span<const PastJob> jobs,
                                    Period period, std::vector<std::string>& notes);

}  // namespace muster::sim
