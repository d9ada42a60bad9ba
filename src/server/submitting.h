#pragma once

#include "server/routes.h"

// What submit_routes.cpp also does for a job that might have gone to a peer.
namespace muster::server {

// The job in the call's body. Unless it fails, it answers.
[[nodiscard]] Result<> submit_here(Services& services, const Call& call, const std::string& key);

// A dry run, without asking the site's policy engine. It calls back later.
void foresee_here(Services& services, const Call& call, JobSpec spec,
                  std::function<void(Result<api::Job>)> then);

}  // namespace muster::server
