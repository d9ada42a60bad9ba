#include <fmt/core.h>

#include <csignal>

#include "cli/commands.h"
#include "cli/terminal.h"
#include "format/config_file.h"
#include "kube/driver.h"
#include "os/files.h"
#include "os/log.h"
#include "os/process.h"
#include "roles/logging.h"
#include "roles/roles.h"
#include "server/standby.h"

namespace muster::roles {
namespace {

enum class Next : std::uint8_t { kLead, kStandBy, kStop };

void log_outcome(const Result<api::Reloaded>& reloaded) {
  if (!reloaded) os::warn("the configuration stays as it was: {}", to_text(reloaded.error()));
  for (const std::string& warning : reloaded.value_or(api::Reloaded{}).warnings) os::warn("{}", warning);
}

Result<> take_config_map(server::Server& server, server::Options& options, kube::Files files) {
  if (files == options.config_map_files) return {};
  const Result<api::Reloaded> reloaded = server.reload(files);
  log_outcome(reloaded);
  MUSTER_TRY(reloaded);
  options.config_map_files = std::move(files);
  return {};
}

// A standby's may be long out of date. If it can't be had now, or is faulty, the last good one serves.
void refresh_config_map(server::Options& options) {
  if (options.config_map.empty()) return;
  server::Options fresh = options;
  fresh.config_map_files =
      kube::fetch_config_map(*options.kubernetes, options.config_map).value_or(kube::Files());
  if (server::read_config(fresh)) options = std::move(fresh);
}

Result<> add_config_map(const cli::Invocation& invocation, server::Options& options) {
  options.config_map = invocation.text("config-map");
  if (!invocation.has("config-map")) return {};
  if (!options.kubernetes)
    return fail(ErrorCode::kInvalid, "--config-map needs --kubeconfig or --in-cluster");
  if (invocation.has("config"))
    return fail(ErrorCode::kInvalid, "both --config and --config-map are given", "keep one of them");
  Result<kube::Files> files = kube::fetch_config_map(*options.kubernetes, options.config_map);
  MUSTER_TRY(files);
  options.config_map_files = std::move(*files);
  return {};
}

Result<std::optional<kube::Access>> kubernetes_in(const cli::Invocation& invocation) {
  if (!invocation.has("kubeconfig") && !invocation.has("in-cluster")) return std::nullopt;
  if (invocation.has("kubeconfig") && invocation.has("in-cluster"))
    return fail(ErrorCode::kInvalid, "both --kubeconfig and --in-cluster are given", "keep one of them");
  if (invocation.has("kubeconfig") && invocation.text("kubeconfig").empty())
    return fail(ErrorCode::kInvalid, "--kubeconfig is empty");
  Result<kube::Access> access = invocation.has("kubeconfig")
                                    ? kube::read_kubeconfig(invocation.text("kubeconfig"))
                                    : kube::access_from_inside();
  MUSTER_TRY(access);
  if (const Result<> usable = kube::check(*access); !usable)
    return fail(usable.error().code, "the credentials for Kubernetes: " + usable.error().message,
                usable.error().hint);
  return std::move(*access);
}

// Until it is stopped or deposed.
Result<Next> lead(server::Options& options) {
  net::Loop loop;
  Next next = Next::kStop;
  options.on_deposed = [&](const Error& why) {
    os::warn("standing down: {}", to_text(why));
    next = Next::kStandBy;
    loop.stop();
  };
  Result<server::Server> server = server::Server::start(loop, options);
  MUSTER_TRY(server);
  options.last_epoch = server->epoch();
  std::optional<kube::ConfigMapWatch> config_map;
  if (!options.config_map.empty())
    config_map.emplace(loop, *options.kubernetes, options.config_map, [&](kube::Files files) {
      return take_config_map(*server, options, std::move(files));
    });
  const net::Signals signals(loop, {SIGINT, SIGTERM, SIGHUP},
                             [&](int number) { number == SIGHUP ? reload_and_log(*server) : loop.stop(); });
  os::log("serving at {}, with its state in {}; a machine joins by running, as root:", server->join().server,
          options.state);
  cli::print(cli::join_command(server->join()) + "\n");
  loop.run();
  return next;
}

Result<Next> stand_by(const server::Options& options) {
  net::Loop loop;
  Next next = Next::kStop;
  const auto standby = server::Standby::start(loop, options, [&] {
    next = Next::kLead;
    loop.stop();
  });
  MUSTER_TRY(standby);
  // The configuration is read when it takes the lead.
  const net::Signals signals(loop, {SIGINT, SIGTERM, SIGHUP}, [&](int number) {
    if (number != SIGHUP) loop.stop();
  });
  loop.run();
  return next;
}

Result<int> serve(const cli::Invocation& invocation) {
  MUSTER_TRY(set_up_log(invocation, "server", /*quiet=*/false));
  os::raise_open_file_limit();
  Result<server::Options> options = server_options(invocation);
  MUSTER_TRY(options);
  options->default_listen = {fmt::format(":{}", format::kDefaultPort)};
  MUSTER_TRY(add_config_map(invocation, *options));
  const Result<Config> config = server::read_config(*options);
  MUSTER_TRY(config);

  // A signal that comes between two loops is then kept for the next, and does not kill.
  net::Loop never_run;
  const net::Signals keeper(never_run, {SIGINT, SIGTERM, SIGHUP}, [](int) {});
  for (Result<Next> next = Next::kLead; next != Next::kStop;) {
    const bool stands_by = next == Next::kStandBy && !config->database.empty();
    next = stands_by ? stand_by(*options) : lead(*options);
    if (stands_by && next == Next::kLead) refresh_config_map(*options);
    if (!next && next.error().code == ErrorCode::kUnavailable && !config->database.empty())
      next = Next::kStandBy;
    MUSTER_TRY(next);
  }
  os::log("stopped; running jobs go on");
  return 0;
}

}  // namespace

Result<std::string> state_folder(const cli::Invocation& invocation, std::string_view role) {
  if (invocation.has("state") && invocation.text("state").empty())
    return fail(ErrorCode::kInvalid, "--state is empty");
  return os::absolute_path(invocation.has("state") ? invocation.text("state") : client::default_state(role));
}

std::vector<cli::Flag> server_flags() {
  return {
      {.name = "config", .value = "FILE", .help = "The configuration, in YAML; none is needed"},
      {.name = "state",
       .value = "DIR",
       .help = "Default: /var/lib/muster for root, else ~/.local/state/muster"},
      {.name = "listen", .value = "ADDRESS", .help = "HOST:PORT or :PORT; overrides the configuration's"},
      {.name = "kubeconfig", .value = "FILE", .help = "Also schedule the pods of this Kubernetes cluster"},
      {.name = "in-cluster", .help = "Likewise for the cluster that it runs in, by its service account"},
      kLogFormatFlag};
}

Result<server::Options> server_options(const cli::Invocation& invocation) {
  const Result<std::string> state = state_folder(invocation, "muster");
  MUSTER_TRY(state);
  Result<std::optional<kube::Access>> kubernetes = kubernetes_in(invocation);
  MUSTER_TRY(kubernetes);
  return server::Options{.state = *state,
                         .config_file = invocation.text("config"),
                         .listen = invocation.text("listen"),
                         .kubernetes = std::move(*kubernetes)};
}

void reload_and_log(server::Server& server) { log_outcome(server.reload()); }

cli::Command server_command() {
  std::vector<cli::Flag> flags = server_flags();
  flags.push_back({.name = "config-map",
                   .value = "NAME",
                   .help = "Instead of --config: follow this ConfigMap's config.yaml"});
  return {
      .name = "server",
      .section = "Setting up",
      .summary = "Run a cluster's server",
      .flags = std::move(flags),
      .details =
          "It listens on port 7420 and on muster.sock in its state folder, and prints the command with which "
          "a machine joins. It needs no root. Stopping it stops no job. Of several servers with the same "
          "`database`, one leads and the others stand by.",
      .examples = {"muster server", "muster server --config /etc/muster.yaml --state /srv/muster",
                   "muster server --kubeconfig ~/.kube/config"},
      .run = serve};
}

}  // namespace muster::roles
