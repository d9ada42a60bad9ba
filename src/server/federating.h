#pragma once

#include "server/routes.h"

// Requests that are for a peer, or for whichever cluster is best.
namespace muster::server {

// The peer that the request names, `auto`, or nothing if it is for this cluster.
[[nodiscard]] std::string cluster_named_in(const Services& services, const Call& call);

// Requires: it names one.
[[nodiscard]] Result<> serve_for_peer(Services& services, const Call& call, const Route& route);

// What each cluster would do with the job, the best first. It calls back later.
void gather_bids(Services& services, const Call& call, const JobSpec& spec,
                 std::function<void(std::vector<Bid>)> then);

}  // namespace muster::server
