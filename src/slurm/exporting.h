#pragma once

#include "model/job_spec.h"
#include "slurm/options.h"

namespace muster::slurm {

enum class Bound : std::uint8_t {
  kForANewJob,  // Then what describes the job that we are in, if any, stays behind.
  kForAStep,
};

// Our variables, as --export and --export-file choose and add to them.
[[nodiscard]] Result<Environment> exported_environment(const Given& given, Bound bound);

// Ours, as far as --propagate names them.
[[nodiscard]] Ulimits propagated_ulimits(const Given& given);

}  // namespace muster::slurm
