#pragma once

#include "format/api_planning.h"
#include "server/enquiry.h"

namespace muster::server {

// The cluster as the request found it.
struct Present {
  Config config;
  std::vector<NodePtr> nodes;
};

// Gathers all that a replay needs, and runs it. It may take minutes, on any thread.
[[nodiscard]] Result<api::WhatIf> replay_history(const api::WhatIfRequest& request, const Present& present,
                                                 Enquiry& enquiry, store::Store& store,
                                                 const Reports::IsWanted& is_wanted);

}  // namespace muster::server
