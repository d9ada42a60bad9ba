#pragma once

#include <span>

#include "format/api_planning.h"
#include "model/config.h"

// A live cluster's nodes, in the words of a scenario.
namespace muster::sim {

// The configuration with every node declared: as its agent last described it, and as the configuration
// overrides that. If `config` lists nodes, that list replaces the one of `present`.
[[nodiscard]] Result<Config> with_all_nodes(Config config, const Config& present,
                                            std::span<const NodePtr> nodes);
// Requires: `config` has come from the above.
[[nodiscard]] Result<> resize(Config& config, const api::WhatIfRequest& request);

}  // namespace muster::sim
