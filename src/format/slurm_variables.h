#pragma once

#include "format/api_jobs.h"

namespace muster::format {

// The SLURM_ variables that repeat a job's options. Its notes have those under Slurm's names, so that they
// can be changed while it waits.
[[nodiscard]] Environment slurm_option_variables(const Notes& notes);
// Those that follow from where it runs: for the whole job, and for one of its nodes. Both require: it has an
// attempt.
[[nodiscard]] Environment slurm_job_variables(const api::Job& job);
[[nodiscard]] Environment slurm_node_variables(const api::Job& job, int rank);

// 4,4,2 as 4(x2),2.
[[nodiscard]] std::string slurm_counts(std::span<const std::int64_t> counts);
[[nodiscard]] std::string comma_separated(std::span<const int> numbers);
// Rounded up, since Slurm knows no fractions.
[[nodiscard]] constexpr std::int64_t whole_cpus(MilliCpus cpus) {
  return (cpus.count + kOneCpu.count - 1) / kOneCpu.count;
}

}  // namespace muster::format
