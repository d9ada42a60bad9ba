#pragma once

#include "net/stream.h"

namespace muster::net {

// Dials the endpoint and all its others at once, and gives the first that answers: of a cluster's servers,
// only the leader listens. Fails when each has failed.
void connect_to_any(Loop& loop, const Endpoint& endpoint,
                    std::move_only_function<void(Result<StreamPtr>)> done);

}  // namespace muster::net
