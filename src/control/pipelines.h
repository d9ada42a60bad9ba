#pragma once

#include "control/state.h"

// A pipeline's jobs are all submitted at once, and wait for each other as any jobs do. Cluster documents the
// commands.
namespace muster::control {

// Of `draft`, only the owner and the spec count, and the schedule that has made it.
[[nodiscard]] Result<JobId> submit_pipeline(State& state, Pipeline draft);
// Whether it would be accepted.
[[nodiscard]] Result<> check_pipeline(State& state, const PipelineSpec& spec, const User& owner);
void cancel_pipeline(State& state, JobId id, const std::string& why, std::optional<Uid> by);
[[nodiscard]] Result<> rerun_pipeline(State& state, const Pipeline& stored);

// Before its dependents hear of it. Requires: the job is a pipeline's, and has ended.
void count_ended_member(State& state, JobId job);

}  // namespace muster::control
