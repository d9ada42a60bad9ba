#pragma once

#include "control/state.h"

// Accepting a job, or a change to one. Cluster documents each call.
namespace muster::control {

[[nodiscard]] Result<JobId> submit(State& state, Submission submission);
[[nodiscard]] Result<Job> preview(State& state, Submission submission);
// Its two halves. The first settles the spec; `coming` are the queues of jobs that will be accepted before
// it.
[[nodiscard]] Result<> check_submission(State& state, Submission& submission,
                                        std::span<const std::string> coming = {});
JobId accept(State& state, Submission submission);
// Whether their role still lets them submit that.
[[nodiscard]] Result<> check_sponsor(const State& state, const Sponsor& sponsor, const JobSpec& spec);
[[nodiscard]] Result<JobId> update(State& state, const JobRef& ref, const JobChange& change,
                                   const Actor& actor, const History& history);
// Its `within_for` is over.
void relax(State& state, JobId id);
[[nodiscard]] Result<> revise(State& state, JobId id, JobSpec spec);
void replace_pod(State& state, const TaskId& task, Pod pod);

// The spec that the job would have.
[[nodiscard]] Result<JobSpec> accept_change(const State& state, const Job& job, const JobChange& change);
[[nodiscard]] std::vector<std::string> warnings_for(const State& state, const Job& job);

}  // namespace muster::control
