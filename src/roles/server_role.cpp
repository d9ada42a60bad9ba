#include <fmt/core.h>

#include <csignal>

#include "cli/commands.h"
#include "cli/terminal.h"
#include "format/config_file.h"
#include "os/files.h"
#include "os/log.h"
#include "os/process.h"
#include "roles/logging.h"
#include "roles/roles.h"
#include "server/standby.h"

namespace muster::roles {
namespace {

enum class Next : std::uint8_t { kLead, kStandBy, kStop };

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
  const Result<Config> config = server::read_config(options->config_file);
  MUSTER_TRY(config);

  // A signal that comes between two loops is then kept for the next, and does not kill.
  net::Loop never_run;
  const net::Signals keeper(never_run, {SIGINT, SIGTERM, SIGHUP}, [](int) {});
  for (Result<Next> next = Next::kLead; next != Next::kStop;) {
    const bool stands_by = next == Next::kStandBy && !config->database.empty();
    next = stands_by ? stand_by(*options) : lead(*options);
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
  return {{.name = "config", .value = "FILE", .help = "The configuration, in YAML; none is needed"},
          {.name = "state",
           .value = "DIR",
           .help = "Default: /var/lib/muster for root, else ~/.local/state/muster"},
          {.name = "listen", .value = "ADDRESS", .help = "HOST:PORT or :PORT; overrides the configuration's"},
          kLogFormatFlag};
}

Result<server::Options> server_options(const cli::Invocation& invocation) {
  const Result<std::string> state = state_folder(invocation, "muster");
  MUSTER_TRY(state);
  return server::Options{
      .state = *state, .config_file = invocation.text("config"), .listen = invocation.text("listen")};
}

void reload_and_log(server::Server& server) {
  const Result<api::Reloaded> reloaded = server.reload();
  if (!reloaded) os::warn("the configuration stays as it was: {}", to_text(reloaded.error()));
  for (const std::string& warning : reloaded.value_or(api::Reloaded{}).warnings) os::warn("{}", warning);
}

cli::Command server_command() {
  return {
      .name = "server",
      .section = "Setting up",
      .summary = "Run a cluster's server",
      .flags = server_flags(),
      .details =
          "It listens on port 7420 and on muster.sock in its state folder, and prints the command with which "
          "a machine joins. It needs no root. Stopping it stops no job. Of several servers with the same "
          "`database`, one leads and the others stand by.",
      .examples = {"muster server", "muster server --config /etc/muster.yaml --state /srv/muster"},
      .run = serve};
}

}  // namespace muster::roles
