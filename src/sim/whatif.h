#pragma once

#include <span>

#include "format/api_planning.h"
#include "sim/past.h"
#include "sim/simulator.h"

namespace muster::sim {

// Replays the jobs under both configurations, and sets that beside what really happened.
// Requires: the jobs are whole, the period is not empty, and both configurations declare all their nodes.
[[nodiscard]] Result<api::WhatIf> what_if(std::vector<PastJob> jobs, Period period, Config present,
                                          Config other, const Progress& progress = {});

}  // namespace muster::sim
