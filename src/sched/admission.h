#pragma once

#include "model/error.h"
#include "model/job_spec.h"
#include "sched/supply.h"

namespace muster::sched {

// Settles each group's number of nodes: where none is given, the fewest that split its GPUs evenly.
// Refuses a job that no set of the known nodes, up or down, could run, and says what the cluster has.
[[nodiscard]] Result<> admit(const Supply& supply, JobSpec& spec, Uid user);

}  // namespace muster::sched
