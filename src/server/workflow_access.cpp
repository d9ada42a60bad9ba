#include "server/workflow_access.h"

#include <fmt/core.h>

#include <algorithm>

namespace muster::server {

bool sees(const Sight& sight, const Call& call, const Belongings& what) {
  return std::ranges::all_of(what.queues, [&](const std::string& queue) {
    return sight.takes_in(queue, what.owner.uid == call.caller.actor.user.uid);
  });
}

Result<> check_may_change(Services& services, const Call& call, const Belongings& what,
                          const std::string& noun) {
  const Standing standing = services.standing(call);
  const Role needed = what.owner.uid == call.caller.actor.user.uid ? Role::kUser : Role::kQueueManager;
  if (std::ranges::all_of(what.queues,
                          [&](const std::string& queue) { return standing.in_queue(queue) >= needed; }))
    return {};
  return fail(ErrorCode::kForbidden, fmt::format("{} belongs to {}", noun, what.owner.name),
              "only its owner, a manager of its queues or an administrator may change it");
}

Sponsor sponsor_of(const Call& call) {
  const User& user = call.caller.actor.user;
  return {.user = user, .owns_the_server = owns_the_server(user.uid)};
}

}  // namespace muster::server
