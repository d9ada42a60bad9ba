#pragma once

#include <string>

#include "control/state.h"
#include "model/error.h"

// What users may ask for their jobs. Cluster documents each call.
namespace muster::control {

[[nodiscard]] Result<JobId> cancel(State& state, const JobRef& ref, const Actor& actor,
                                   const CancelOptions& options);
[[nodiscard]] Result<JobId> hold(State& state, const JobRef& ref, const Actor& actor);
[[nodiscard]] Result<JobId> release(State& state, const JobRef& ref, const Actor& actor);

[[nodiscard]] Result<JobId> checkpointed(State& state, const JobRef& ref, const Actor& actor);

// Its `max_wait` is over.
void stop_waiting(State& state, JobId id);
// As record_of, if the actor may change it.
[[nodiscard]] Result<const Job*> find_own(const State& state, const JobRef& ref, const Actor& actor);
// The id of the job, which is made if it is an element that has yet to be. Requires: record_of finds it.
JobId materialize(State& state, const JobRef& ref);
// Requires: the job has not ended.
void cancel_job(State& state, JobId id, const std::string& why, const CancelOptions& options);

// The job; for an element that has not been made, its array; else nothing.
[[nodiscard]] const Job* record_of(const State& state, const JobRef& ref);

}  // namespace muster::control
