#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "model/pipeline.h"
#include "server/routes.h"

// What every job passes before the core sees it, whether it comes alone, as a replica or in a pipeline.
namespace muster::server {

// The job that this user's Idempotency-Key has made, if any.
[[nodiscard]] Result<std::optional<JobId>> submitted_before(Services& services, Uid owner,
                                                            const std::string& key);
void remember_key(Services& services, Uid owner, const std::string& key, JobId id);

// Settles its queue, if the caller may submit there. The site's rules are the core's to enforce.
[[nodiscard]] Result<> permit(Services& services, const Call& call, JobSpec& spec);
// Likewise for all its jobs, which it returns.
[[nodiscard]] Result<std::vector<JobSpec>> permit(Services& services, const Call& call, PipelineSpec& spec);
// Goes on with the spec, now or later, if its secrets and its code are there and the site's policy engine
// agrees.
[[nodiscard]] Result<> once_admitted(Services& services, const Call& call, JobSpec spec, const User& owner,
                                     const std::function<Result<>(JobSpec)>& then);
// Likewise for several, one after the other.
[[nodiscard]] Result<> once_all_admitted(Services& services, const Call& call, std::vector<JobSpec> specs,
                                         const User& owner, const std::function<Result<>()>& then);

}  // namespace muster::server
