#include "server/service_view.h"

#include <fmt/core.h>

#include <algorithm>

#include "format/config_file.h"
#include "format/ranges.h"

namespace muster::server {
namespace {

using api::ReplicaState;
using api::ServiceState;

ReplicaState state_of(const Replica& replica) {
  if (replica.retire_at) return ReplicaState::kLeaving;
  if (replica.attempt == 0) return ReplicaState::kWaiting;
  if (replica.is_ready) return ReplicaState::kReady;
  return replica.was_ready ? ReplicaState::kUnready : ReplicaState::kStarting;
}

api::Replica view_of(const Replica& replica, const control::Cluster& cluster, Instant now) {
  api::Replica view{.job = replica.job,
                    .revision = replica.revision,
                    .state = state_of(replica),
                    .remark = replica.trouble};
  const Job& job = *cluster.find(replica.job);
  if (const Attempt* attempt = job.live_attempt()) {
    view.node = attempt->tasks.front().node;
    view.endpoint = format::host_port_text(
        {.host = attempt->master_address, .port = static_cast<std::uint16_t>(attempt->ports.front())});
    if (attempt->displaced) view.remark = attempt->displaced->text;
  } else {
    view.remark = cluster.reason(job, now).value_or(Reason{}).text;
  }
  return view;
}

ServiceState state_of(const Service& service) {
  const auto is_outdated = [&](const Replica& replica) { return replica.revision != service.latest.number; };
  if (service.is_deleted) return ServiceState::kDeleting;
  if (!service.halted.empty()) return ServiceState::kHalted;
  if (std::ranges::any_of(service.replicas, is_outdated)) return ServiceState::kUpdating;
  return std::ranges::count_if(service.replicas, &Replica::serves) < service.wanted ? ServiceState::kDegraded
                                                                                    : ServiceState::kReady;
}

void write_router(format::JsonWriter& json, const std::string& name, const std::string& domain) {
  json.key(name).begin_map().key("service").string(name);
  json.key("rule").string(domain.empty() ? fmt::format("PathPrefix(`/{0}/`) || Path(`/{0}`)", name)
                                         : fmt::format("Host(`{}.{}`)", name, domain));
  json.key("middlewares").begin_list();
  if (domain.empty()) json.string("strip_" + name);
  json.string("retry").end_list().end_map();
}

}  // namespace

api::Service view_of(const Service& service, const control::Cluster& cluster, Instant now) {
  api::Service view{.name = service.name,
                    .user = service.owner.user.name,
                    .queue = service.latest.spec.replica.queue,
                    .state = state_of(service),
                    .revision = service.latest.number,
                    .wanted = service.wanted,
                    .load = service.load,
                    .created = service.created};
  if (view.state != ServiceState::kReady)
    view.message = service.halted.empty() ? service.last_failure : service.halted;
  if (service.retry_at > now) view.retry_at = service.retry_at;
  for (const Replica& replica : service.replicas) {
    view.replicas.push_back(view_of(replica, cluster, now));
    if (replica.attempt == 0 && replica.revision == view.revision && view.state == ServiceState::kUpdating &&
        service.latest.spec.max_unavailable == 0)
      view.replicas.back().remark += "; with max_unavailable: 1, an old replica would make way";
    if (replica.serves()) view.endpoints.push_back(view.replicas.back().endpoint);
  }
  return view;
}

// Traefik refuses a section that is empty. The retry is for a replica that has died since it last asked: it
// only repeats a request that no server has taken.
std::string traefik_configuration(std::span<const api::Service> services, const std::string& domain) {
  if (services.empty()) return "{}";
  format::JsonWriter json(format::JsonWriter::Style::kPublic);
  json.begin_map().key("http").begin_map().key("routers").begin_map();
  for (const api::Service& service : services) write_router(json, service.name, domain);

  json.end_map().key("middlewares").begin_map().key("retry").literal(R"({"retry":{"attempts":4}})");
  for (const api::Service& service : domain.empty() ? services : services.first(0))
    json.key("strip_" + service.name)
        .literal(fmt::format(R"({{"stripPrefix":{{"prefixes":["/{}"]}}}})", service.name));

  json.end_map().key("services").begin_map();
  for (const api::Service& service : services) {
    json.key(service.name)
        .begin_map()
        .key("loadBalancer")
        .begin_map()
        .key("passHostHeader")
        .literal("true")
        .key("servers")
        .begin_list();
    for (const std::string& endpoint : service.endpoints)
      json.begin_map().key("url").string("http://" + endpoint).end_map();
    json.end_list().end_map().end_map();
  }
  return json.end_map().end_map().end_map().take();
}

}  // namespace muster::server
