#pragma once

#include "client/shepherd.h"
#include "slurm/sizing.h"
#include "slurm/tool.h"

// From the options that sbatch, srun and salloc share, to a job.
namespace muster::slurm {

struct JobRequest {
  JobSpec spec;  // Without a program, or variables of the caller's.
  Size size;
  std::vector<std::int64_t> tasks;  // On each node.
  Environment variables;            // Those of Slurm's that its notes do not give.
  api::Site site;
};

// Those that Slurm reads along with the command line, and so refuses with the same status.
[[nodiscard]] Result<> check_values(Tool& tool, const Given& given);
[[nodiscard]] Result<JobRequest> job_request(Tool& tool, const Given& given);

// Tells the user of the server's warnings. With --test-only, it says when the job would start instead.
[[nodiscard]] Result<api::Job> submit(Tool& tool, const Given& given, JobSpec spec);

// Submits a job without a program, and returns it once it runs. The shepherd is told of it.
[[nodiscard]] Result<api::Job> allocate(Tool& tool, const Given& given, JobSpec spec,
                                        const client::Shepherd& shepherd);

}  // namespace muster::slurm
