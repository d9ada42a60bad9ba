#include <csignal>

#include "agent/agent.h"
#include "agent/supervisor.h"
#include "format/records.h"
#include "format/units.h"
#include "os/log.h"
#include "os/process.h"
#include "roles/logging.h"
#include "roles/roles.h"

namespace muster::roles {
namespace {

Result<agent::Options> agent_options(const cli::Invocation& invocation) {
  const Result<std::string> state = state_folder(invocation, "muster-agent");
  MUSTER_TRY(state);
  const std::string token =
      invocation.has("token") ? invocation.text("token") : os::variable("MUSTER_JOIN_TOKEN");
  return agent::Options{
      .state = *state,
      .name = invocation.text("name"),
      .server = invocation.text("server"),
      .token = std::string(format::trimmed(token)),
      .declare = [&invocation](NodeDeclaration& declared) { return invocation.apply_to(declared); }};
}

Result<int> run_agent(const cli::Invocation& invocation) {
  Result<agent::Options> options = agent_options(invocation);
  MUSTER_TRY(options);
  const bool child_of_up = invocation.has("lifeline");
  MUSTER_TRY(set_up_log(invocation, child_of_up ? "agent " + options->name : "agent", /*quiet=*/child_of_up));
  os::raise_open_file_limit();

  net::Loop loop;
  Result<int> status = 0;
  options->on_refused = [&](const Error& why) {
    status = fail(why.code, "cannot join: " + why.message, why.hint);
    loop.stop();
  };
  const net::Signals signals(loop, {SIGINT, SIGTERM}, [&](int) { loop.stop(); });
  std::optional<net::Watch> lifeline;
  if (child_of_up) lifeline.emplace(loop, os::Fd(3)).when_readable([&] { loop.stop(); });

  const Result<agent::Agent> agent = agent::Agent::start(loop, std::move(*options));
  MUSTER_TRY(agent);
  loop.run();
  if (status) os::log("stopped; running jobs go on");
  return status;
}

}  // namespace

std::vector<cli::Command> agent_commands() {
  std::vector<cli::Flag> flags{
      {.name = "server",
       .value = "ADDRESS",
       .help = "HOST[:PORT] or unix:PATH; default: the one joined before"},
      {.name = "token",
       .value = "TOKEN",
       .help = "To join with; default: MUSTER_JOIN_TOKEN. It is needed only once"},
      {.name = "name", .value = "NAME", .help = "The node's name; default: as before, else the machine's"},
      {.name = "state",
       .value = "DIR",
       .help = "Default: /var/lib/muster-agent for root, else ~/.local/state/muster-agent"},
      kLogFormatFlag,
      {.name = "lifeline"}};  // For `up`: stop when descriptor 3 is closed.
  for (const cli::Flag& flag :
       cli::flags_for(record_of(format::Tag<NodeDeclaration>{}), {{.name = "gpus", .value = "MODEL:N"},
                                                                  {.name = "gpu_memory", .value = "SIZE"},
                                                                  {.name = "cpus", .value = "N"},
                                                                  {.name = "memory", .value = "SIZE"},
                                                                  {.name = "labels", .value = "KEY=VALUE"},
                                                                  {.name = "taints", .value = "TAINT,..."},
                                                                  {.name = "mig", .value = "BOOL"},
                                                                  {.name = "pin_cpus", .value = "BOOL"},
                                                                  {.name = "login", .value = "BOOL"},
                                                                  {.name = "address", .value = "HOST"}})) {
    flags.push_back(flag);
  }
  return {
      {.name = "agent",
       .section = "Setting up",
       .summary = "Make this machine a node of a cluster",
       .flags = std::move(flags),
       .details =
           "It finds the machine's CPUs, memory and GPUs. As root it runs each job as its owner, within its "
           "limits. Stopping it stops no job.",
       .examples = {"muster agent --server head:7420 --token join-...", "muster agent"},
       .run = run_agent},
      {.name = agent::kSupervisorCommand,
       .words = cli::Words::kProgram,
       .run = [](const cli::Invocation& invocation) { return agent::supervise(invocation.words); }}};
}

}  // namespace muster::roles
