#pragma once

#include "slurm/tool.h"

namespace muster::slurm {

// The options that say on which nodes a job is to run, apart from those that name them. Requires: the spec
// has its groups.
[[nodiscard]] Result<> apply_placing(Tool& tool, const Given& given, const api::Site& site, JobSpec& spec);

}  // namespace muster::slurm
