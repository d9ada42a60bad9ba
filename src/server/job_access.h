#pragma once

#include "server/routes.h"

// What the routes about jobs have in common.
namespace muster::server {

// The job, unless the caller is another job or may not see it.
[[nodiscard]] Result<JobPtr> find_for(Services& services, const Caller& caller, const JobRef& ref);
[[nodiscard]] Result<JobPtr> subject_of(Services& services, const Call& call);
// As that, unless it has ended.
[[nodiscard]] Result<JobRef> live_subject_of(Services& services, const Call& call);

// Audits the call, and answers with the job once what has been done to it is durable.
void acknowledge(Services& services, const Call& call, JobId id, std::vector<std::string> warnings = {},
                 std::string detail = {});
[[nodiscard]] Result<> acknowledge_change(Services& services, const Call& call, const Result<JobId>& changed);

}  // namespace muster::server
