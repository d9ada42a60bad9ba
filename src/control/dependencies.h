#pragma once

#include "control/state.h"

// Jobs that wait for others.
namespace muster::control {

// Whether all that the spec names exists.
[[nodiscard]] Result<> check_dependencies(const State& state, const JobSpec& spec, const History& history);
// Makes a job wait for what its spec says, instead of what it waited for. It may be cancelled at once.
// Requires: its dependencies have been checked, and it is pending.
void await_dependencies(State& state, JobId id, const History& history);
// That job has started or ended.
void tell_dependents(State& state, JobId changed);

// It does not start before then, nor before a time that it had already.
void defer(State& state, JobId id, Instant until);

}  // namespace muster::control
