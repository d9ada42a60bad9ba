#pragma once

#include <vector>

#include "sched/decision.h"
#include "sched/jobs.h"

namespace muster::sched {

// Ranks the tasks in the order of the topology, and gives each its cards.
void lay_out(const Topology& topology, std::vector<Spot> spots, Start& start);

}  // namespace muster::sched
