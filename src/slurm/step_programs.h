#pragma once

#include "client/step_run.h"
#include "slurm/sizing.h"

// From srun's options to what each task of a step runs, sees and writes to.
namespace muster::slurm {

struct StepSetup {
  client::StepPlan plan;
  client::StepConduct conduct;
  std::vector<os::Fd> files;  // That the conduct names.
};

// What can be found wrong before anything is allocated.
[[nodiscard]] Result<> check_step_options(const Given& given);
// `env` is what the tasks inherit.
[[nodiscard]] Result<StepSetup> set_up_step(const Given& given, const Size& size,
                                            const api::StartedStep& step, Environment env);

}  // namespace muster::slurm
