#pragma once

#include "control/state.h"

// What can be done to a job while it runs, short of cancelling it. Cluster documents each call.
namespace muster::control {

[[nodiscard]] Result<JobId> signal(State& state, const JobRef& ref, const Actor& actor,
                                   const SignalOrder& order);
[[nodiscard]] Result<JobId> requeue(State& state, const JobRef& ref, const Actor& actor, bool and_hold);
[[nodiscard]] Result<JobId> finish(State& state, const JobRef& ref, const Actor& actor, TaskEnd result);
[[nodiscard]] Result<JobId> set_suspended(State& state, const JobRef& ref, const Actor& actor,
                                          bool suspended);

[[nodiscard]] Result<Step> start_step(State& state, const JobRef& ref, const Actor& actor,
                                      const StepRequest& request);
[[nodiscard]] Result<JobId> end_step(State& state, const JobRef& ref, const Actor& actor, const StepRef& step,
                                     TaskEnd end);
[[nodiscard]] Result<JobId> cancel_step(State& state, const JobRef& ref, const Actor& actor,
                                        const StepRef& step, const CancelOptions& options);

void note_stall(State& state, JobId id, int attempt, std::optional<Stall> stall);

}  // namespace muster::control
