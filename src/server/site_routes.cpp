// The server itself: its status, its configuration, its key, its audit trail and its description.

#include "model/version.h"
#include "os/clock.h"
#include "server/openapi.h"
#include "server/routes.h"

namespace muster::server {
namespace {

std::vector<std::string> managed_queues(const Policy& policy, const Standing& standing) {
  std::vector<std::string> names;
  if (standing.at_best() < Role::kQueueManager || standing.in_cluster() >= Role::kQueueManager) return names;
  for (const Queue& queue : policy.queues()) {
    if (queue.is_leaf() && standing.in_queue(queue.name()) >= Role::kQueueManager)
      names.push_back(queue.name());
  }
  return names;
}

Result<> status(Services& services, const Call& call) {
  const Standing standing = services.standing(call);
  const Result<> writable = services.engine.writable();
  call.reply(api::Status{.version = std::string(version()),
                         .address = services.address,
                         .user = call.caller.actor.user.name,
                         .admin = standing.in_cluster() == Role::kAdmin,
                         .role = standing.at_best(),
                         .cluster_role = standing.in_cluster(),
                         .manages = managed_queues(services.engine.cluster().policy(), standing),
                         .pin = services.keys.pin,
                         .job = call.caller.job,
                         .storage_error = writable ? "" : to_text(writable.error()),
                         .why_full = services.headroom.why_full(services.engine.cluster(), os::now()),
                         .store = services.store,
                         .epoch = services.epoch,
                         .kubernetes = services.kubernetes()});
  return {};
}

Result<> reload(Services& services, const Call& call) {
  Result<api::Reloaded> reloaded = services.reload();
  MUSTER_TRY(reloaded);
  services.commit_and_reply(call, std::move(*reloaded));
  return {};
}

Result<> describe(Services&, const Call& call) {
  call.reply_json(openapi_document(routes()));
  return {};
}

Result<> rotate_key(Services& services, const Call& call) {
  const Result<api::RotationRequest> request = call.input<api::RotationRequest>();
  MUSTER_TRY(request);
  const Result<Keys> next = rotated(services.keys, os::now() + request->overlap);
  MUSTER_TRY(next);
  save_certificates(*next, services.engine.batch().settings);
  services.commit(call, call.audit_record(), [&services, call, next = *next] {
    services.certificates.adopt(next);
    services.agents.welcome_again();
    call.reply(api::Rotation{.pin = next.pin, .previous_until = next.previous_until});
  });
  return {};
}

// An entry whose record can't be read is given all the same, for a check to find.
Result<api::AuditPage> audit_page(const api::AuditQuery& query, AuditHead head, store::Store& store) {
  const Result<store::AuditBounds> bounds = store.audit_bounds();
  MUSTER_TRY(bounds);
  Result<std::vector<AuditLink>> links = store.audit_links(query);
  MUSTER_TRY(links);
  api::AuditPage page{.first = bounds->first, .head = std::move(head)};
  if (std::ssize(*links) == query.limit) page.next = links->back().number;
  for (AuditLink& link : *links) {
    page.entries.push_back({.record = format::from_json<AuditRecord>(link.text).value_or(AuditRecord{}),
                            .text = std::move(link.text),
                            .previous = std::move(link.previous),
                            .hash = std::move(link.hash)});
    page.entries.back().record.number = link.number;
    page.entries.back().record.time = link.time;
  }
  return page;
}

Result<> list_audit(Services& services, const Call& call) {
  const Result<api::AuditQuery> query = call.input<api::AuditQuery>();
  MUSTER_TRY(query);
  MUSTER_TRY(check_page_size(query->limit));
  // A refusal is answered before its record is stored.
  services.engine.when_durable([&services, call, query = *query](const Result<>&) {
    services.jobs.read_aside(std::bind_front(audit_page, query, services.engine.audit_head()),
                             [call](const Result<api::AuditPage>& page) { call.reply(page); });
  });
  return {};
}

}  // namespace

std::vector<Route> site_routes() {
  return {
      {.method = "GET",
       .path = "/v1/status",
       .name = "getStatus",
       .summary = "The server's version and health, and who it takes the caller for.",
       .access = Access::kUsersAndJobs,
       .least = Role::kNone,
       .output = form<api::Status>(),
       .handle = status,
       .crosses_clusters = true},
      {.method = "POST",
       .path = "/v1/config/reload",
       .name = "reloadConfig",
       .summary = "Read the configuration file again. A faulty one changes nothing.",
       .least = Role::kAdmin,
       .has_private_input = true,
       .output = form<api::Reloaded>(),
       .handle = reload},
      {.method = "POST",
       .path = "/v1/key/rotate",
       .name = "rotateKey",
       .summary = "Give the server a new TLS key. Agents follow by themselves; older tokens work during the "
                  "overlap.",
       .least = Role::kAdmin,
       .input = form<api::RotationRequest>(),
       .output = form<api::Rotation>(),
       .handle = rotate_key},
      {.method = "GET",
       .path = "/v1/audit",
       .name = "listAudit",
       .summary = "Search the audit trail, a page at a time.",
       .least = Role::kAdmin,
       .input = form<api::AuditQuery>(),
       .output = form<api::AuditPage>(),
       .handle = list_audit},
      {.method = "GET",
       .path = "/openapi.json",
       .name = "getOpenApi",
       .summary = "This document.",
       .access = Access::kUsersAndJobs,
       .least = Role::kNone,
       .media_type = "application/json",
       .handle = describe},
  };
}

}  // namespace muster::server
