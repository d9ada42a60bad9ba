#pragma once

#include "model/job.h"

namespace muster::control {

// Where a step's tasks go in a live attempt: dealt out in turn to the nodes that have room for them.
// kNeverFits if the job is too small, and kConflict if other steps are in the way. O(ranks + tasks + steps).
[[nodiscard]] Result<std::vector<StepPart>> lay_out_step(const Attempt& attempt, const StepRequest& request);

}  // namespace muster::control
