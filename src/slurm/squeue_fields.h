#pragma once

#include "slurm/columns.h"
#include "slurm/job_words.h"

namespace muster::slurm {

[[nodiscard]] std::span<const Field<JobRow>> squeue_fields();

// With the titles of a listing of steps.
[[nodiscard]] std::span<const Field<JobRow>> squeue_step_fields();

}  // namespace muster::slurm
