#include <fmt/core.h>

#include <bit>

#include "model/limits.h"
#include "model/text.h"
#include "os/clock.h"
#include "os/random.h"
#include "protocol/endpoint.h"
#include "server/routes.h"

namespace muster::server {
namespace {

api::Node view_of(const Services& services, const control::NodeStatus& status) {
  api::Node view =
      api::view_of(*status.node, status.use, status.tasks, services.agents.readings(status.node->name));
  for (const std::string& level : services.engine.cluster().levels()) {
    const auto label = view.labels.find(level);
    view.domains.push_back({.level = level, .name = label == view.labels.end() ? "" : label->second});
  }
  const Policy& policy = services.engine.cluster().policy();
  for (std::uint64_t sets = policy.sets_of(view.name); sets != 0; sets &= sets - 1) {
    view.node_sets.push_back(policy.config().node_sets[std::countr_zero(sets)].name);
  }
  return view;
}

Result<api::Node> subject_of(const Services& services, const Call& call) {
  const Result<control::NodeStatus> status = services.engine.cluster().node(call.subject);
  MUSTER_TRY(status);
  return view_of(services, *status);
}

Result<> list(Services& services, const Call& call) {
  const Result<api::NodeQuery> query = call.input<api::NodeQuery>();
  MUSTER_TRY(query);
  MUSTER_TRY(check_page_size(query->limit));
  api::NodePage page;
  for (const control::NodeStatus& status : services.engine.cluster().nodes(query->after, query->limit + 1)) {
    if (std::ssize(page.nodes) < query->limit) {
      page.nodes.push_back(view_of(services, status));
    } else {
      page.next = page.nodes.back().name;
    }
  }
  call.reply(page);
  return {};
}

Result<> show(Services& services, const Call& call) {
  call.reply(subject_of(services, call));
  return {};
}

Result<> check_reason(const std::string& reason) {
  if (reason.size() <= limits::kNoteBytes) return {};
  return fail(ErrorCode::kTooLarge, fmt::format("a reason may have up to {} bytes", limits::kNoteBytes));
}

Result<> drain(Services& services, const Call& call) {
  const Result<api::DrainRequest> request = call.input<api::DrainRequest>();
  MUSTER_TRY(request);
  MUSTER_TRY(check_reason(request->reason));
  MUSTER_TRY(services.engine.change().drain(call.subject, request->reason, call.caller.actor, os::now()));
  services.commit_and_reply(call, subject_of(services, call));
  return {};
}

// For the commands that take only the node.
template <auto Command>
Result<> change(Services& services, const Call& call) {
  MUSTER_TRY((services.engine.change().*Command)(call.subject, call.caller.actor, os::now()));
  services.commit_and_reply(call, subject_of(services, call));
  return {};
}

// Resuming or removing a node lets its name be used again.
Result<> check_may_pardon(const Services& services, const Call& call) {
  const NodePtr node = services.engine.cluster().find_node(call.subject);
  if (!node || !node->is_revoked || services.standing(call).in_cluster() == Role::kAdmin) return {};
  return fail(ErrorCode::kForbidden,
              fmt::format("node {} has been revoked, which only an administrator can undo", node->name));
}

Result<> resume(Services& services, const Call& call) {
  MUSTER_TRY(check_may_pardon(services, call));
  return change<&control::Cluster::resume>(services, call);
}

Result<> remove(Services& services, const Call& call) {
  MUSTER_TRY(check_may_pardon(services, call));
  Result<api::Node> last_seen = subject_of(services, call);
  MUSTER_TRY(services.engine.change().remove_node(call.subject, call.caller.actor, os::now()));
  services.commit_and_reply(call, std::move(last_seen));
  return {};
}

Result<> reboot(Services& services, const Call& call) {
  const Result<api::RebootRequest> request = call.input<api::RebootRequest>();
  MUSTER_TRY(request);
  MUSTER_TRY(check_reason(request->reason));
  control::Cluster& cluster = services.engine.change();
  MUSTER_TRY(
      cluster.reboot({.nodes = request->nodes.names, .at_once = request->at_once, .reason = request->reason},
                     call.caller.actor, os::now()));
  api::NodePage page;
  for (const std::string& name : request->nodes.names)
    page.nodes.push_back(view_of(services, cluster.node(name).value()));
  services.commit_and_reply(call, std::move(page));
  return {};
}

Result<> revoke(Services& services, const Call& call) {
  MUSTER_TRY(services.engine.change().revoke(call.subject, call.caller.actor, os::now()));
  services.agents.hang_up_on(call.subject);
  services.commit_and_reply(call, subject_of(services, call));
  return {};
}

Result<> join(Services& services, const Call& call) {
  const Result<api::JoinQuery> query = call.input<api::JoinQuery>();
  MUSTER_TRY(query);
  if (query->expires && query->expires < 1s) return fail(ErrorCode::kInvalid, "expires must be at least 1s");
  api::Join join = join_of(services, query->expires);
  AuditRecord record = call.audit_record();
  record.detail = "good for " + to_text(query->expires.value_or(services.security().join_token_lifetime));
  services.commit(call, std::move(record), [call, join = std::move(join)] { call.reply(join); });
  return {};
}

Result<> revoke_join_tokens(Services& services, const Call& call) {
  const std::string secret = services.engine.batch().settings["join_secret"] = os::random_hex(16);
  services.commit(call, call.audit_record(), [&services, call, secret] {
    services.keys.join_secret = secret;
    call.reply(join_of(services));
  });
  return {};
}

Result<> connect_agent(Services& services, const Call& call) {
  if (call.exchange->request().header("Upgrade") != protocol::kUpgrade) {
    return fail(ErrorCode::kInvalid, fmt::format("this server's agents speak {}", protocol::kUpgrade),
                "run the same version of muster on the node as on the server");
  }
  const net::HttpMessage& request = call.exchange->request();
  Pass pass{.claim = NodeClaim::in(request.header(protocol::kNodeHeader)),
            .is_proved = call.caller.proof == Caller::Proof::kNodeSecret,
            .holds_a_token = !request.header("Authorization").empty(),
            .machine = call.caller.machine,
            .arrival = call.audit_record()};
  services.agents.accept(call.exchange->upgrade(protocol::kUpgrade), std::move(pass));
  return {};
}

}  // namespace

api::Join join_of(const Services& services, std::optional<Duration> lifetime) {
  const Instant expires = std::chrono::ceil<std::chrono::seconds>(
      os::now() + lifetime.value_or(services.security().join_token_lifetime));
  const std::vector<std::string>& all = services.engine.cluster().config().servers;
  return {.server = all.empty() ? services.address : joined(all, ","),
          .token = services.identity.join_token(expires),
          .expires = expires};
}

std::vector<Route> node_routes() {
  return {
      {.method = "GET",
       .path = "/v1/nodes",
       .name = "listNodes",
       .summary = "List nodes, a page at a time.",
       .input = form<api::NodeQuery>(),
       .output = form<api::NodePage>(),
       .handle = list},
      {.method = "GET",
       .path = "/v1/nodes/{node}",
       .name = "getNode",
       .summary = "Show one node.",
       .output = form<api::Node>(),
       .handle = show},
      {.method = "POST",
       .path = "/v1/nodes/{node}/drain",
       .name = "drainNode",
       .summary = "Give a node no new work. What runs there goes on.",
       .least = Role::kOperator,
       .input = form<api::DrainRequest>(),
       .output = form<api::Node>(),
       .handle = drain},
      {.method = "POST",
       .path = "/v1/nodes/{node}/resume",
       .name = "resumeNode",
       .summary = "Let a drained node take work again.",
       .least = Role::kOperator,
       .output = form<api::Node>(),
       .handle = resume},
      {.method = "POST",
       .path = "/v1/nodes/{node}/clear",
       .name = "clearNode",
       .summary = "Forget the evidence against a node's GPUs.",
       .least = Role::kOperator,
       .output = form<api::Node>(),
       .handle = change<&control::Cluster::clear_health>},
      {.method = "POST",
       .path = "/v1/nodes/{node}/lost",
       .name = "declareNodeLost",
       .summary = "Requeue the jobs of a node that is down, without waiting for it.",
       .least = Role::kOperator,
       .output = form<api::Node>(),
       .handle = change<&control::Cluster::declare_lost>},
      {.method = "POST",
       .path = "/v1/reboots",
       .name = "rebootNodes",
       .summary = "Drain and reboot nodes, a few at a time.",
       .least = Role::kOperator,
       .input = form<api::RebootRequest>(),
       .output = form<api::NodePage>(),
       .handle = reboot},
      {.method = "DELETE",
       .path = "/v1/nodes/{node}",
       .name = "removeNode",
       .summary = "Forget a node that is down for good.",
       .least = Role::kOperator,
       .output = form<api::Node>(),
       .handle = remove},
      {.method = "GET",
       .path = "/v1/join",
       .name = "getJoin",
       .summary = "The address and a token with which nodes join.",
       .least = Role::kAdmin,
       .input = form<api::JoinQuery>(),
       .output = form<api::Join>(),
       .handle = join},
      {.method = "DELETE",
       .path = "/v1/join",
       .name = "revokeJoinTokens",
       .summary = "Revoke every join token so far, and give a new one. Nodes that have joined stay.",
       .least = Role::kAdmin,
       .output = form<api::Join>(),
       .handle = revoke_join_tokens},
      {.method = "POST",
       .path = "/v1/nodes/{node}/revoke",
       .name = "revokeNode",
       .summary = "Cut a node's agent off, forget its credential, and requeue its jobs.",
       .least = Role::kAdmin,
       .output = form<api::Node>(),
       .handle = revoke},
      {.method = "GET",
       .path = protocol::kAgentPath,
       .name = "connectAgent",
       .summary = "Upgrade the connection to the agents' own protocol.",
       .access = Access::kAgents,
       .status = 101,
       .handle = connect_agent},
  };
}

}  // namespace muster::server
