#pragma once

#include <span>
#include <string>

#include "model/federation.h"
#include "sim/simulator.h"

namespace muster::sim {

// From that cluster's dry run of the job.
[[nodiscard]] Bid bid_of(std::string cluster, const Result<api::Job>& outlook);

// Moves each job of the first scenario to the one that `--cluster auto` would send it to, where its name
// begins with `prefix`. Those stay that name others or are named. Returns how many each has taken.
[[nodiscard]] Result<std::vector<std::int64_t>> route_jobs(std::span<Scenario* const> clusters,
                                                           const std::string& prefix,
                                                           const Progress& progress = {});

}  // namespace muster::sim
