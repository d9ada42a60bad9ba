#pragma once

#include "model/environment.h"
#include "slurm/options.h"

namespace muster::slurm {

enum class Bound : std::uint8_t {
  kForANewJob,  // Then what describes the job that we are in, if any, stays behind.
  kForAStep,
};

// Our variables, as --export and --export-file choose and add to them.
[[nodiscard]] Result<Environment> exported_environment(const Given& given, Bound bound);

}  // namespace muster::slurm
