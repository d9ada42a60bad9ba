#pragma once

#include "control/state.h"

// A job with `optimize` is kept out of the line until the best window that meets its deadline. It is deferred
// only while the cluster has room for it there, beside all that runs, waits or is deferred; and never without
// a forecast that is still good.
namespace muster::control {

// Plans all windows afresh, and lets the jobs go whose time has come. O(live jobs and nodes, and for each
// that is deferred the steps of the forecast until its deadline).
void review_deferrals(State& state);

// Requires: its gate is kDeferred.
[[nodiscard]] Reason reason_for_deferral(const State& state, const Job& job);

}  // namespace muster::control
