#include <fmt/core.h>

#include <set>
#include <thread>

#include "cli/commands.h"
#include "cli/job_request.h"
#include "cli/table.h"
#include "cli/terminal.h"
#include "format/api_workflows.h"
#include "format/units.h"
#include "model/text.h"
#include "os/clock.h"

namespace muster::cli {
namespace {

using client::Client;

constexpr std::string_view kSection = "Services";

std::string path_of(const std::string& name) { return "/v1/services/" + net::url_encode(name); }

std::string ready_of(const api::Service& service) {
  return fmt::format("{}/{}", service.endpoints.size(), service.wanted);
}

std::string details_of(const api::Service& service) {
  Table replicas({{.title = "  JOB", .right = true},
                  {.title = "REVISION", .right = true},
                  {.title = "STATE"},
                  {.title = "NODE"},
                  {.title = "ENDPOINT"},
                  {.title = "WHY", .cut_to = 30}});
  for (const api::Replica& replica : service.replicas)
    replicas.add({to_text(replica.job), std::to_string(replica.revision),
                  std::string(format::name_of(replica.state)), replica.node, replica.endpoint,
                  replica.remark});
  const bool is_halted = service.state == api::ServiceState::kHalted;
  Details details;
  details.add("State", format::name_of(service.state))
      .add(is_halted ? "Halted by" : "Last failure", service.message)
      .add("Next try", service.retry_at ? os::local_time(*service.retry_at) : "")
      .add("User", service.user)
      .add("Queue", service.queue)
      .add("Revision", std::to_string(service.revision))
      .add("Ready", ready_of(service))
      .add("Load", service.load ? fmt::format("{:.4g} for each replica", *service.load) : "");
  return fmt::format("Service {}\n{}{}", service.name, details.text(),
                     service.replicas.empty() ? "" : "\n" + replicas.render(terminal_width()));
}

// With --wait, once it has settled or has met a failure.
Result<int> conclude(Client& client, const Invocation& invocation, Result<api::Service> service) {
  MUSTER_TRY(service);
  const auto has_failed = [&, before = service->message] {
    return service->state == api::ServiceState::kHalted ||
           (!service->message.empty() && service->message != before);
  };
  std::set<JobId> told;
  while (invocation.has("wait") && service->state != api::ServiceState::kReady && !has_failed()) {
    std::this_thread::sleep_for(200ms);
    service = client.call<api::Service>("GET", path_of(service->name));
    MUSTER_TRY(service);
    for (const api::Replica& replica : service->replicas) {
      if (replica.state == api::ReplicaState::kWaiting && told.insert(replica.job).second)
        note(fmt::format("job {} waits: {}", to_text(replica.job), replica.remark));
    }
  }
  invocation.has("json") ? print_json(*service) : print(details_of(*service));
  return invocation.has("wait") && has_failed() ? 1 : 0;
}

Result<int> apply(Client& client, const Invocation& invocation) {
  const std::string& path = invocation.words[0];
  const Result<format::Value> document = read_yaml(path, "a service needs at least `name` and `command`");
  MUSTER_TRY(document);
  ServiceSpec spec;
  MUSTER_TRY(format::decode(format::Reader(format::Reader::From::kPerson, path), *document, spec));
  MUSTER_TRY(validate(spec));
  client::Shipper shipper(client);
  MUSTER_TRY(settle_job(shipper, spec.replica, inherited_environment()));
  return conclude(client, invocation,
                  client.call<api::Service>("POST", "/v1/services", client::body_of(spec)));
}

Result<int> list(Client& client, const Invocation& invocation) {
  const Result<api::ServiceList> all = client.call<api::ServiceList>("GET", "/v1/services");
  MUSTER_TRY(all);
  Table table({{.title = "SERVICE"},
               {.title = "USER", .cut_to = 8},
               {.title = "QUEUE", .cut_to = 8, .dropped_at = 1},
               {.title = "STATE"},
               {.title = "READY", .right = true},
               {.title = "ENDPOINTS OR WHY", .cut_to = 30}});
  for (const api::Service& service : all->services)
    table.add({service.name, service.user, service.queue, std::string(format::name_of(service.state)),
               ready_of(service),
               service.message.empty() ? joined(service.endpoints, " ") : service.message});
  if (invocation.has("json")) {
    print_json(all->services);
  } else {
    all->services.empty() ? note("found no service; `muster service apply` makes one")
                          : print(table.render(terminal_width()));
  }
  return 0;
}

Result<int> show(Client& client, const Invocation& invocation) {
  return conclude(client, invocation, client.call<api::Service>("GET", path_of(invocation.words[0])));
}

Result<int> scale(Client& client, const Invocation& invocation) {
  if (invocation.words.size() != 2)
    return fail(ErrorCode::kInvalid, "scale takes a service and a number", "muster service scale chat 4");
  const Result<std::int64_t> replicas = format::parse_integer(invocation.words[1], 0, limits::kReplicas);
  MUSTER_TRY(replicas);
  const api::ScaleRequest request{.replicas = static_cast<int>(*replicas)};
  return conclude(
      client, invocation,
      client.call<api::Service>("POST", path_of(invocation.words[0]) + "/scale", client::body_of(request)));
}

Result<int> roll_back(Client& client, const Invocation& invocation) {
  return conclude(client, invocation,
                  client.call<api::Service>("POST", path_of(invocation.words[0]) + "/rollback"));
}

Result<int> remove(Client& client, const Invocation& invocation) {
  const Result<api::Service> service = client.call<api::Service>("DELETE", path_of(invocation.words[0]));
  MUSTER_TRY(service);
  if (invocation.has("json")) print_json(*service);
  return 0;
}

}  // namespace

std::vector<Command> service_commands() {
  const std::vector<Flag> waiting{
      {.name = "wait", .help = "Until all its replicas are ready; exit with 1 if one fails"},
      kJsonFlag,
      kServerFlag};
  return {
      {.name = "service apply",
       .section = kSection,
       .summary = "Make a service, or update it replica by replica",
       .words = Words::kOne,
       .usage = "FILE",
       .flags = waiting,
       .details = "The file is a job file with a name, and with replicas, ready, autoscale, max_surge, "
                  "max_unavailable and drain. Each replica listens on its MUSTER_PORT.",
       .examples = {"muster service apply chat.yaml --wait"},
       .run = with_client<apply>},
      {.name = "service list",
       .section = kSection,
       .summary = "List services, with their endpoints",
       .flags = {kJsonFlag, kServerFlag},
       .examples = {"muster service list"},
       .run = with_client<list>},
      {.name = "service show",
       .section = kSection,
       .summary = "Show a service and its replicas",
       .words = Words::kOne,
       .usage = "NAME",
       .flags = waiting,
       .examples = {"muster service show chat"},
       .run = with_client<show>},
      {.name = "service scale",
       .section = kSection,
       .summary = "Change its number of replicas",
       .words = Words::kOneOrMore,
       .usage = "NAME REPLICAS",
       .flags = waiting,
       .examples = {"muster service scale chat 4"},
       .run = with_client<scale>},
      {.name = "service rollback",
       .section = kSection,
       .summary = "Go back to the last revision that has served",
       .words = Words::kOne,
       .usage = "NAME",
       .flags = waiting,
       .examples = {"muster service rollback chat"},
       .run = with_client<roll_back>},
      {.name = "service delete",
       .section = kSection,
       .summary = "Stop a service for good",
       .words = Words::kOne,
       .usage = "NAME",
       .flags = {kJsonFlag, kServerFlag},
       .examples = {"muster service delete chat"},
       .run = with_client<remove>},
  };
}

}  // namespace muster::cli
