#include <fmt/core.h>
#include <unistd.h>

#include <csignal>

#include "client/feeds.h"
#include "client/waiting.h"
#include "format/slurm_variables.h"
#include "format/units.h"
#include "os/process.h"
#include "slurm/exporting.h"
#include "slurm/job_options.h"
#include "slurm/job_request.h"

namespace muster::slurm {
namespace {

// On this machine, until it ends. Returns its status.
Result<int> run_command(Tool& tool, const api::Job& job, const os::Spawn& command,
                        std::optional<Signal> on_revoking) {
  client::Client& client = **tool.client();
  Result<os::Child> child = os::spawn(command);
  MUSTER_TRY(child);
  net::Watch ended(client.loop(), std::move(child->ended));
  ended.when_readable([&] { client.loop().stop(); });
  // The terminal's keys reach the command by themselves.
  const net::Signals signals(client.loop(), {SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2},
                             [&](int number) {
                               if (number != SIGINT && number != SIGQUIT) ::kill(child->pid, number);
                             });
  bool is_revoked = false;
  const auto on_job = [&](const api::Job& latest) {
    if (!latest.ended() || std::exchange(is_revoked, true)) return;
    tool.say(fmt::format("Job allocation {} has been revoked: {}", to_text(job.id), latest.message));
    if (on_revoking) ::kill(child->pid, std::to_underlying(*on_revoking));
  };
  const client::JobFeed feed(
      client, {job.ref},
      {.on_job = on_job, .on_outage = [](const Error&) {}, .on_failure = [](const Error&) {}});
  client.loop().run();
  return os::reap(child->pid);
}

std::vector<std::string> command_of(const Given& given) {
  if (!given.words.empty()) return given.words;
  const std::string shell = os::variable("SHELL");
  return {shell.empty() ? "/bin/sh" : shell};
}

}  // namespace

Result<int> salloc(Tool& tool) {
  const OptionTable table = salloc_options();
  Result<std::optional<Given>> parsed = tool.parse(table, Operands::kEndOptions);
  MUSTER_TRY(parsed);
  if (!*parsed) return 0;
  Given& given = **parsed;
  add_defaults(given, options_in_environment(table, "SALLOC_"));
  MUSTER_TRY(check_values(tool, given));
  std::optional<Signal> on_revoking;
  MUSTER_TRY(given.read("kill-command", on_revoking, [](std::string_view text) {
    return format::parse_signal(text.empty() ? "HUP" : text);
  }));

  Result<JobRequest> request = job_request(tool, given);
  MUSTER_TRY(request);
  const std::vector<std::string> words = command_of(given);
  JobSpec& spec = request->spec;
  if (spec.name.empty())
    spec.name = given.words.empty() ? "interactive" : words[0].substr(words[0].rfind('/') + 1);
  Environment env = request->variables;
  env.merge(format::slurm_option_variables(spec.notes));
  env.merge(exported_environment(given, Bound::kForANewJob).value());
  spec.env = SharedEnvironment(env);

  const client::Shepherd shepherd(**tool.client());
  const Result<api::Job> job = allocate(tool, given, spec, shepherd);
  MUSTER_TRY(job);
  if (!given.has("quiet")) tool.say("Granted job allocation " + to_text(job->id));
  if (given.has("no-shell")) {
    shepherd.dismiss();
    return 0;
  }

  for (auto& [name, value] : format::slurm_job_variables(*job)) env[name] = std::move(value);
  if (const std::string token = os::variable("MUSTER_TOKEN"); !token.empty()) env["MUSTER_TOKEN"] = token;
  if (::chdir(spec.directory.c_str()) != 0) return os::cannot("enter the directory", spec.directory);
  const Result<int> status =
      run_command(tool, *job, {.program = words[0], .arguments = words, .env = std::move(env)}, on_revoking);
  MUSTER_TRY(status);
  if (!given.has("quiet")) tool.say("Relinquishing job allocation " + to_text(job->id));
  MUSTER_TRY(client::finish_allocation(
      **tool.client(), job->id,
      {.exit_code = *status, .message = *status == 0 ? "" : fmt::format("exited with code {}", *status)}));
  shepherd.dismiss();
  return status;
}

}  // namespace muster::slurm
