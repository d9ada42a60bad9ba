#include <fmt/core.h>

#include "control/workflows.h"
#include "model/text.h"
#include "os/clock.h"
#include "server/admitting.h"
#include "server/service_view.h"
#include "server/workflow_access.h"

namespace muster::server {
namespace {

Belongings belongings_of(const Service& service) {
  return {service.owner.user, {service.latest.spec.replica.queue}};
}

Result<const Service*> find(Services& services, const Call& call, const std::string& name) {
  const auto& all = services.engine.cluster().workflows().services;
  const auto found = all.find(name);
  if (found != all.end() && sees(services.standing(call).sight(), call, belongings_of(found->second)))
    return &found->second;
  return fail(ErrorCode::kNotFound, "there is no service " + in_quotes(name),
              "`muster service list` names them");
}

std::vector<api::Service> all_in_sight(Services& services, const Call& call) {
  const Sight sight = services.standing(call).sight();
  std::vector<api::Service> views;
  for (const auto& [name, service] : services.engine.cluster().workflows().services) {
    if (sees(sight, call, belongings_of(service)))
      views.push_back(view_of(service, services.engine.cluster(), os::now()));
  }
  return views;
}

void acknowledge(Services& services, const Call& call, const std::string& name) {
  const auto& all = services.engine.cluster().workflows().services;
  api::Service view{.name = name, .state = api::ServiceState::kDeleting};
  if (all.contains(name)) view = view_of(all.at(name), services.engine.cluster(), os::now());
  AuditRecord record = call.audit_record();
  record.subject = name;
  services.commit(call, std::move(record), [call, view = std::move(view)] { call.reply(view); });
}

Result<> apply(Services& services, const Call& call) {
  Result<ServiceSpec> spec = call.input<ServiceSpec>();
  MUSTER_TRY(spec);
  MUSTER_TRY(permit(services, call, spec->replica));
  return once_admitted(
      services, call, spec->replica, call.caller.actor.user,
      [&services, call, spec = *spec](const JobSpec&) -> Result<> {
        const std::string& name = spec.replica.name;
        const auto& all = services.engine.cluster().workflows().services;
        // A token may be good only for another queue than the one that it is in now.
        if (all.contains(name) && all.at(name).owner.user.uid == call.caller.actor.user.uid)
          MUSTER_TRY(
              check_may_change(services, call, belongings_of(all.at(name)), "service " + in_quotes(name)));
        MUSTER_TRY(services.engine.change().apply_service(spec, sponsor_of(call), os::now()));
        acknowledge(services, call, name);
        return {};
      });
}

Result<> list(Services& services, const Call& call) {
  reply_once_durable(services, call, api::ServiceList{all_in_sight(services, call)});
  return {};
}

Result<> show(Services& services, const Call& call) {
  const Result<const Service*> service = find(services, call, call.subject);
  MUSTER_TRY(service);
  reply_once_durable(services, call, view_of(**service, services.engine.cluster(), os::now()));
  return {};
}

Result<> change(Services& services, const Call& call,
                const std::function<Result<>(control::Cluster&)>& command) {
  const Result<const Service*> service = find(services, call, call.subject);
  MUSTER_TRY(service);
  MUSTER_TRY(
      check_may_change(services, call, belongings_of(**service), "service " + in_quotes(call.subject)));
  MUSTER_TRY(command(services.engine.change()));
  acknowledge(services, call, call.subject);
  return {};
}

Result<> scale(Services& services, const Call& call) {
  const Result<api::ScaleRequest> request = call.input<api::ScaleRequest>();
  MUSTER_TRY(request);
  return change(services, call, [&](control::Cluster& cluster) {
    return cluster.scale_service(call.subject, request->replicas, os::now());
  });
}

Result<> roll_back(Services& services, const Call& call) {
  return change(services, call, [&](control::Cluster& cluster) {
    return cluster.roll_back_service(call.subject, os::now());
  });
}

Result<> remove(Services& services, const Call& call) {
  return change(services, call,
                [&](control::Cluster& cluster) { return cluster.delete_service(call.subject, os::now()); });
}

Result<> traefik(Services& services, const Call& call) {
  const Result<api::TraefikQuery> query = call.input<api::TraefikQuery>();
  MUSTER_TRY(query);
  if (query->domain.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789.-") != std::string::npos)
    return fail(ErrorCode::kInvalid, in_quotes(query->domain) + " is not a domain",
                "write it like models.example.org");
  call.reply_json(traefik_configuration(all_in_sight(services, call), query->domain));
  return {};
}

}  // namespace

std::vector<Route> service_routes() {
  return {
      {.method = "POST",
       .path = "/v1/services",
       .name = "applyService",
       .summary = "Make a service, or begin a rolling update of it.",
       .least = Role::kUser,
       .has_private_input = true,
       .input = form<ServiceSpec>(),
       .output = form<api::Service>(),
       .handle = apply},
      {.method = "GET",
       .path = "/v1/services",
       .name = "listServices",
       .summary = "List services, with their ready endpoints.",
       .output = form<api::ServiceList>(),
       .handle = list},
      {.method = "GET",
       .path = "/v1/services/{service}",
       .name = "getService",
       .summary = "Show one service.",
       .output = form<api::Service>(),
       .handle = show},
      {.method = "POST",
       .path = "/v1/services/{service}/scale",
       .name = "scaleService",
       .summary = "Change its number of replicas.",
       .least = Role::kUser,
       .input = form<api::ScaleRequest>(),
       .output = form<api::Service>(),
       .handle = scale},
      {.method = "POST",
       .path = "/v1/services/{service}/rollback",
       .name = "rollBackService",
       .summary = "Go back to the last revision that has served.",
       .least = Role::kUser,
       .output = form<api::Service>(),
       .handle = roll_back},
      {.method = "DELETE",
       .path = "/v1/services/{service}",
       .name = "deleteService",
       .summary = "Retire all its replicas, and then forget it.",
       .least = Role::kUser,
       .output = form<api::Service>(),
       .handle = remove},
      {.method = "GET",
       .path = "/v1/traefik",
       .name = "getTraefikConfiguration",
       .summary = "The services' routes and ready endpoints, for Traefik's HTTP provider.",
       .input = form<api::TraefikQuery>(),
       .media_type = "application/json",
       .handle = traefik},
  };
}

}  // namespace muster::server
