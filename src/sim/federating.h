#pragma once

#include <span>
#include <string>

#include "model/federation.h"
#include "sim/simulator.h"

namespace muster::sim {

// From that cluster's dry run of the job.
[[nodiscard]] Bid bid_of(std::string cluster, const Result<api::Job>& outlook);

// Where a job has ended up.
struct Berth {
  std::size_t cluster = 0;
  std::size_t index = 0;  // Among that one's jobs.
};

// Moves each job of the first scenario to the one that `--cluster auto` would send it to, where its name
// begins with `prefix`. Those stay that name others or are named. Returns a berth for each.
[[nodiscard]] Result<std::vector<Berth>> route_jobs(std::span<Scenario* const> clusters,
                                                    const std::string& prefix, const Progress& progress = {});

}  // namespace muster::sim
