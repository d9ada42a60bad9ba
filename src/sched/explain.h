#pragma once

#include "model/job.h"
#include "sched/supply.h"

namespace muster::sched {

// Why a job that is in line has not started, from the same searches that keep it waiting.
[[nodiscard]] Reason explain(const Supply& supply, JobId job, const Shape& shape, Instant now);

}  // namespace muster::sched
