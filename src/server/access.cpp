#include "server/access.h"

#include <fmt/core.h>

#include "server/job_access.h"

namespace muster::server {
namespace {

using Proof = Caller::Proof;

Result<> check_kind(Access access, const Call& call, const Standing& standing) {
  const Caller& caller = call.caller;
  if (access == Access::kAgents) {
    const bool is_local_admin = call.origin.user && standing.in_cluster() == Role::kAdmin;
    if (call.origin.node.empty() && (caller.is_agent() || is_local_admin)) return {};
    return fail(ErrorCode::kForbidden, "a node needs the join token",
                "`muster node join-command` on the server prints it");
  }
  if (caller.is_agent()) {
    return fail(ErrorCode::kForbidden, "the join token is only for agents",
                "`muster token create` on the server makes one for a user");
  }
  if (caller.job && access == Access::kUsers)
    return fail(ErrorCode::kForbidden, "a job's token is good only for that job and for submitting");
  return {};
}

Result<> check_role(Role least, const Caller& caller, const Standing& standing) {
  const Role role = least > Role::kQueueManager ? standing.in_cluster() : standing.at_best();
  if (role >= least) return {};
  const std::string needed =
      least == Role::kOperator ? "an operator or an administrator" : std::string(role_text(least));
  std::string hint = "an administrator grants roles under `roles` and `admins` in the configuration";
  if (caller.proof == Proof::kUserToken && caller.is_scoped()) hint = "this token's scope may be too narrow";
  if (caller.proof == Proof::kWordOfNode)
    hint = "a node's socket makes nobody more than a user; use a token, or the server's socket";
  return fail(
      ErrorCode::kForbidden,
      fmt::format("this takes {}, and {} is {} here", needed, caller.actor.user.name, role_text(role)),
      std::move(hint));
}

}  // namespace

control::Actor actor_on(const Standing& standing, const Caller& caller, const Job& job, OnOthers who_may) {
  return {.user = caller.actor.user,
          .admin =
              (who_may == OnOthers::kManagers && standing.in_queue(job.spec->queue) >= Role::kQueueManager) ||
              (who_may == OnOthers::kAdmins && standing.in_cluster() == Role::kAdmin)};
}

// A peer hears only the user's name, so nothing that narrows a credential would hold there.
Result<> check_may_reach_peers(const Services& services, const Call& call, Role least) {
  const Caller& caller = call.caller;
  if (caller.job || !caller.terms.peer.empty() || !caller.terms.scope.queue.empty())
    return fail(ErrorCode::kForbidden,
                "a token of a job, of a peer or for one queue is good only in this cluster");
  return check_role(least, caller, services.standing(call));
}

Result<> authorize(Services& services, Call& call, const Route& route) {
  const Standing standing = services.standing(call);
  if (!call.caller.terms.peer.empty() && !route.crosses_clusters)
    return fail(ErrorCode::kForbidden, "a peer's token is good only for submitting and following jobs");
  MUSTER_TRY(check_kind(route.access, call, standing));
  if (route.access == Access::kAnyone || route.access == Access::kAgents || call.caller.job) return {};
  MUSTER_TRY(check_role(route.least, call.caller, standing));
  call.caller.actor.admin = route.least > Role::kQueueManager;
  if (route.on_others == OnOthers::kNobody || standing.at_best() < Role::kQueueManager) return {};
  const Result<JobPtr> job = subject_of(services, call);
  MUSTER_TRY(job);
  call.caller.actor = actor_on(standing, call.caller, **job, route.on_others);
  return {};
}

}  // namespace muster::server
