#pragma once

#include "slurm/options.h"

// The options of the three commands that ask for a job.
namespace muster::slurm {

[[nodiscard]] OptionTable sbatch_options();
[[nodiscard]] OptionTable salloc_options();
[[nodiscard]] OptionTable srun_options();

// By --open-mode.
[[nodiscard]] Result<bool> truncates_output(const Given& given);

// Adds the weaker options to `given`, except those that one of its own rules out, as --mem does
// --mem-per-cpu.
void add_defaults(Given& given, Given weaker);

}  // namespace muster::slurm
