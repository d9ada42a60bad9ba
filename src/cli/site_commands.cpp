// The server's status, configuration and key.
#include <fmt/core.h>

#include "cli/commands.h"
#include "cli/table.h"
#include "cli/terminal.h"
#include "format/api_security.h"
#include "format/config_file.h"
#include "format/config_loading.h"
#include "model/config_doubts.h"
#include "model/policy.h"
#include "model/standing.h"
#include "model/text.h"
#include "os/clock.h"
#include "os/files.h"

namespace muster::cli {
namespace {

using client::Client;

Result<int> status(Client& client, const Invocation& invocation) {
  const Result<api::Status> status = client.call<api::Status>("GET", "/v1/status");
  MUSTER_TRY(status);
  Details details;
  details.add("Version", status->version).add("Address", status->address);
  details.add("You are", status->role == Role::kUser
                             ? status->user
                             : fmt::format("{}, {}", status->user, role_text(status->role)));
  details.add("Pin", status->pin);
  details.add("Store",
              status->storage_error.empty() ? "working, in " + status->store : status->storage_error);
  if (!status->why_full.empty()) details.add("Full", status->why_full + ", and puts submissions off");
  if (const std::optional<api::KubernetesStatus>& pods = status->kubernetes) {
    details.add("Kubernetes",
                fmt::format("{}: {}", pods->server, pods->trouble.empty() ? "following it" : pods->trouble));
    if (pods->pods_held > 0)
      details.add("Pods", fmt::format("{} in no job; `kubectl describe pod` says why", pods->pods_held));
  }
  invocation.has("json") ? print_json(*status) : print("Server\n" + details.text());
  return status->storage_error.empty() ? 0 : 1;
}

Result<int> rotate_key(Client& client, const Invocation& invocation) {
  api::RotationRequest request;
  MUSTER_TRY(invocation.apply_to(request));
  const Result<api::Rotation> rotation =
      client.call<api::Rotation>("POST", "/v1/key/rotate", client::body_of(request));
  MUSTER_TRY(rotation);
  invocation.has("json") ? print_json(*rotation)
                         : print(fmt::format("the server's pin is now {}\nolder tokens work until {}\n",
                                             rotation->pin, os::local_time(rotation->previous_until)));
  return 0;
}

Config without_secrets(Config config) {
  for (AlertReceiver& receiver : config.alerts) receiver.secret = receiver.secret.empty() ? "" : "...";
  if (std::optional<PolicyEngine>& engine = config.security.admission.webhook;
      engine && !engine->token.empty())
    engine->token = "...";
  return config;
}

// They are the server's, which may be another machine.
void note_missing_files(const Config& config) {
  std::vector<std::string> files{config.carbon.file, config.power_price.file};
  std::ranges::transform(config.pools, std::back_inserter(files), &Pool::provider);
  for (const std::string& file : files) {
    if (file.starts_with('/') && !os::exists(file)) note("this machine has no " + in_quotes(file));
  }
}

Result<int> check_config(const Invocation& invocation) {
  const std::string& file = invocation.words[0];
  const Result<Config> config =
      format::load_config(file, [](const std::string& path) { return os::read_file(path); });
  MUSTER_TRY(config);
  std::int64_t nodes = 0;
  for (const NodeEntry& entry : config->nodes) nodes += std::ssize(entry.names.names);
  if (invocation.has("json")) {
    print_json(without_secrets(*config));
  } else {
    print(fmt::format("{} is valid: {} and {}\n", file, counted(nodes, "declared node"),
                      counted(static_cast<std::int64_t>(count_queues(config->queues)), "queue")));
  }
  for (const std::string& doubt : doubts_about(*config)) note("unless other nodes join: " + doubt);
  note_missing_files(*config);
  return 0;
}

Result<int> reload_config(Client& client, const Invocation& invocation) {
  const Result<api::Reloaded> reloaded = client.call<api::Reloaded>("POST", "/v1/config/reload");
  MUSTER_TRY(reloaded);
  invocation.has("json") ? print_json(*reloaded) : print(fmt::format("reloaded {}\n", reloaded->file));
  for (const std::string& warning : reloaded->warnings) note(warning);
  return 0;
}

}  // namespace

std::vector<Command> site_commands() {
  return {
      {.name = "status",
       .section = "The server",
       .summary = "Show whether the server works, and who it takes you for",
       .flags = {kJsonFlag, kServerFlag},
       .examples = {"muster status"},
       .run = with_client<status>},
      {.name = "config check",
       .section = "The server",
       .summary = "Check a configuration file, and name its problems",
       .words = Words::kOne,
       .usage = "FILE",
       .flags = {{.name = "json", .help = "Print the configuration as it is understood, with its defaults"}},
       .examples = {"muster config check cluster.yaml"},
       .run = check_config},
      {.name = "config reload",
       .section = "The server",
       .summary = "Have the server read its configuration file again",
       .flags = {kJsonFlag, kServerFlag},
       .details = "A faulty file changes nothing. SIGHUP does the same, and logs the result.",
       .examples = {"muster config reload"},
       .run = with_client<reload_config>},
      {.name = "key rotate",
       .section = "The server",
       .summary = "Give the server a new TLS key",
       .flags = flags_for(record_of(format::Tag<api::RotationRequest>{}),
                          {{.name = "overlap", .value = "DURATION"}}, {kJsonFlag, kServerFlag}),
       .details = "Jobs go on, and agents learn the new key by themselves. A token pins the key that the "
                  "server had when it "
                  "was made, so during the overlap, replace each token or its last part.",
       .examples = {"muster key rotate --overlap 7d"},
       .run = with_client<rotate_key>},
  };
}

}  // namespace muster::cli
