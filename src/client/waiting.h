#pragma once

#include <functional>

#include "client/client.h"
#include "format/api_steps.h"

// Calls that return when the cluster gets round to it. They last through a restart of the server.
namespace muster::client {

// The job, once `is_reached` holds for it or it has ended.
[[nodiscard]] Result<api::Job> await_job(Client& client, api::Job job,
                                         const std::function<bool(const api::Job&)>& is_reached);

// With `request.wait`, `on_wait` is called once if other steps are in the way.
[[nodiscard]] Result<api::StartedStep> start_step(Client& client, const JobRef& job, StepRequest request,
                                                  const std::function<void(const Error&)>& on_wait);

enum class Then : std::uint8_t { kJobGoesOn, kJobEnds };

// With kJobEnds, it does finish_allocation's work too, in the same commit.
[[nodiscard]] Result<api::Job> end_step(Client& client, const api::StartedStep& step, const TaskEnd& end,
                                        Then then);

// Ends a job that has no program, with that status.
[[nodiscard]] Result<api::Job> finish_allocation(Client& client, JobId job, const TaskEnd& end);

}  // namespace muster::client
