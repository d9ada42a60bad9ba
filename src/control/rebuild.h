#pragma once

#include "control/state.h"

namespace muster::control {

// Takes in the records of a cluster that was stored or pictured. Requires: its nodes are there.
void restore_jobs(State& state, std::deque<Job> saved);

// Makes the scheduler anew under `policy` and the present bookings, keeping what it has learned. O(nodes and
// jobs).
void rebuild_scheduler(State& state, std::shared_ptr<const Policy> policy);

}  // namespace muster::control
