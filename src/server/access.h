#pragma once

#include "server/routes.h"

namespace muster::server {

// Whether the caller may use that route. It also settles whether they may on what is not their own.
[[nodiscard]] Result<> authorize(Services& services, Call& call, const Route& route);

// Whether this cluster will speak to its peers in the caller's name, about what takes that role.
[[nodiscard]] Result<> check_may_reach_peers(const Services& services, const Call& call, Role least);

[[nodiscard]] control::Actor actor_on(const Standing& standing, const Caller& caller, const Job& job,
                                      OnOthers who_may);

}  // namespace muster::server
