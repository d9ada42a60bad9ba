// Secrets go in, and never come out.
#include <fmt/core.h>

#include <algorithm>

#include "model/text.h"
#include "server/routes.h"

namespace muster::server {
namespace {

Result<std::string> owner_for(const Services& services, const Call& call, const std::string& queue) {
  MUSTER_TRY(validate_name("secret", call.subject));
  if (queue.empty()) {
    if (call.caller.terms.scope.queue.empty()) return Secrets::owner_of(call.caller.actor.user.uid);
    return fail(ErrorCode::kForbidden, "a token for one queue can't change its user's own secrets");
  }
  if (services.standing(call).in_queue(queue) >= Role::kQueueManager) return Secrets::owner_of(queue);
  return fail(ErrorCode::kForbidden,
              fmt::format("only a manager of queue {} may change its secrets", in_quotes(queue)),
              "leave the queue out for one of your own");
}

api::Secret view_of(const StoredSecret& secret) {
  return {.name = secret.name,
          .queue = Secrets::queue_of(secret),
          .set_by = secret.set_by,
          .set_at = secret.set_at};
}

void store(Services& services, const Call& call, const StoredSecret& secret) {
  services.engine.batch().secrets.push_back(secret);
  AuditRecord record = call.audit_record();
  record.detail = "of " + secret.owner;
  services.commit(call, std::move(record), [&services, call, secret] {
    services.secrets.take(secret);
    call.reply(view_of(secret));
  });
}

Result<> set_secret(Services& services, const Call& call) {
  Result<api::SecretRequest> request = call.input<api::SecretRequest>();
  MUSTER_TRY(request);
  const Result<std::string> owner = owner_for(services, call, request->queue);
  MUSTER_TRY(owner);
  if (!request->queue.empty() && services.engine.cluster().policy().find_queue(request->queue) == nullptr)
    return fail(ErrorCode::kNotFound, "there is no queue " + in_quotes(request->queue),
                "`muster queues` lists them");
  Result<StoredSecret> secret = services.secrets.seal(*owner, call.subject, std::move(request->value));
  MUSTER_TRY(secret);
  secret->set_by = call.caller.actor.user.name;
  store(services, call, *secret);
  return {};
}

Result<> delete_secret(Services& services, const Call& call) {
  const Result<api::SecretAddress> address = call.input<api::SecretAddress>();
  MUSTER_TRY(address);
  const Result<std::string> owner = owner_for(services, call, address->queue);
  MUSTER_TRY(owner);
  const auto found = services.secrets.all().find({*owner, call.subject});
  if (found == services.secrets.all().end())
    return fail(ErrorCode::kNotFound, "there is no such secret " + in_quotes(call.subject),
                "`muster secret list` shows whose each is");
  StoredSecret gone = found->second;
  gone.sealed.clear();
  store(services, call, gone);
  return {};
}

Result<> list_secrets(Services& services, const Call& call) {
  const Standing standing = services.standing(call);
  std::set<std::string> owners{Secrets::owner_of(call.caller.actor.user.uid)};
  for (const Queue& leaf : services.engine.cluster().policy().queues()) {
    if (!leaf.is_leaf() || !standing.check_may_submit(leaf, -limits::kPriority)) continue;
    for (const Queue* queue = &leaf; queue != nullptr; queue = queue->parent)
      owners.insert(Secrets::owner_of(queue->name()));
  }
  const bool manages_all = standing.in_cluster() >= Role::kQueueManager;
  api::SecretList list;
  for (const auto& [key, secret] : services.secrets.all()) {
    if (owners.contains(secret.owner) || (manages_all && !Secrets::queue_of(secret).empty()))
      list.secrets.push_back(view_of(secret));
  }
  call.reply(list);
  return {};
}

}  // namespace

std::vector<Route> secret_routes() {
  return {
      {.method = "GET",
       .path = "/v1/secrets",
       .name = "listSecrets",
       .summary = "Name the secrets that the caller's jobs could have.",
       .least = Role::kUser,
       .output = form<api::SecretList>(),
       .handle = list_secrets},
      {.method = "PUT",
       .path = "/v1/secrets/{secret}",
       .name = "setSecret",
       .summary = "Store a secret of the caller's, or of a queue that they manage.",
       .least = Role::kUser,
       .has_private_input = true,
       .input = form<api::SecretRequest>(),
       .output = form<api::Secret>(),
       .handle = set_secret},
      {.method = "DELETE",
       .path = "/v1/secrets/{secret}",
       .name = "deleteSecret",
       .summary = "Delete a secret. Jobs that have it keep it.",
       .least = Role::kUser,
       .input = form<api::SecretAddress>(),
       .output = form<api::Secret>(),
       .handle = delete_secret},
  };
}

}  // namespace muster::server
