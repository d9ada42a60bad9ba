#pragma once

#include "kube/launch.h"
#include "kube/scene.h"

namespace muster::kube {

// Tells the core of the attempt's pods that have ended or gone. The room of one that has failed is kept a
// while for its replacement, as long as others of its gang run. Returns when to call it again, unless
// something happens. Requires: `job` is what the core has.
Instant report_departures(Scene& scene, const Job& job, Launch& launch, Instant now);

// Requires: the task is live.
void end_task(Scene& scene, const Job& job, int rank, TaskEnd end, Instant now);

}  // namespace muster::kube
