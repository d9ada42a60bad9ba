#pragma once

#include "control/state.h"

namespace muster::control {

// Starts the nodes that would let waiting jobs run, and releases those that nothing needs. It looks at the
// pools and the line as they stand, so it is the same after a restart. Requires: the scheduler has nothing
// more to do. O(pools' nodes, and a search for each job that it seats).
void review_pools(State& state);

}  // namespace muster::control
