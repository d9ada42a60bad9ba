// What can be done in a job that runs, and to it.
#include <fmt/core.h>
#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <ranges>

#include "cli/commands.h"
#include "cli/terminal.h"
#include "client/shepherd.h"
#include "client/step_run.h"
#include "client/submitter.h"
#include "client/waiting.h"
#include "format/api_site.h"
#include "format/units.h"
#include "os/files.h"
#include "os/process.h"
#include "os/users.h"

namespace muster::cli {
namespace {

using client::Client;

struct StepWish {
  StepRequest request;
  protocol::RunStep run;
  bool terminal = false;
  bool label = false;
  bool pmix = false;
  bool keep_going = false;
};

void set_variables(client::StepPlan& plan, const api::StartedStep& step) {
  int tasks = 0;
  for (const StepPart& part : step.step.parts) tasks += part.tasks;
  for (std::vector<protocol::StepProgram>& programs : plan.programs) {
    for (int local = 0; protocol::StepProgram & program : programs) {
      program.env = {{"MUSTER_STEP", std::to_string(step.step.number)},
                     {"MUSTER_TASK", std::to_string(program.task)},
                     {"MUSTER_LOCAL_TASK", std::to_string(local++)},
                     {"MUSTER_TASK_COUNT", std::to_string(tasks)}};
    }
  }
}

Result<TaskEnd> run_step(Client& client, const JobRef& job, StepWish wish) {
  const std::string& program = wish.run.command.words.front();
  if (wish.request.name.empty()) wish.request.name = program.substr(program.rfind('/') + 1, 64);
  if (const std::string kind = os::variable("TERM"); wish.terminal && !kind.empty())
    wish.run.env["TERM"] = kind;
  const client::Shepherd shepherd(client);
  const Result<api::StartedStep> step = client::start_step(
      client, job, wish.request, [](const Error& why) { note("waiting: " + why.message); });
  MUSTER_TRY(step);
  shepherd.watch(*step);

  client::StepPlan plan = client::plan_for(*step, client::TaskOrder::kBlock);
  plan.common = std::move(wish.run);
  set_variables(plan, *step);
  if (wish.request.gpus_per_task) client::divide_gpus(plan, wish.request.gpus_per_task->count);
  if (wish.pmix) client::serve_pmix(plan, *step);
  const bool has_several = plan.programs.size() > 1 || plan.programs.front().size() > 1;
  client::StepConduct conduct{.output = {.whole_lines = has_several && !wish.terminal},
                              .terminal = wish.terminal,
                              .kill_on_failure = !wish.keep_going,
                              .on_news = note};
  if (wish.label) conduct.output.label = [](int task) { return fmt::format("[{}] ", task); };
  conduct.on_failure = [&](int task, const std::string& node, const TaskEnd& end) {
    if (has_several || end.cause != Ending::kExited)
      note(fmt::format("task {} on {}: {}", task, node, end.message));
  };
  TaskEnd end = client::run_step(client, *step, std::move(plan), conduct);
  std::ignore = client::end_step(client, *step, end, client::Then::kJobGoesOn);
  shepherd.dismiss();
  return end;
}

Result<int> status_of(const Result<TaskEnd>& end) {
  MUSTER_TRY(end);
  return client::exit_status_of(*end);
}

// Beside whatever else runs there, and with the job's own variables and directory.
StepWish visit(std::vector<std::string> words, std::vector<std::string> nodes, bool terminal) {
  return {.request = {.tasks = 1, .overcommit = true, .overlap = true, .on_nodes = {std::move(nodes)}},
          .run = {.command = {std::move(words)}, .in_job_env = true},
          .terminal = terminal};
}

Result<int> exec(Client& client, const Invocation& invocation) {
  if (invocation.words.size() < 2)
    return fail(ErrorCode::kInvalid, "a job and a command are needed",
                "such as: muster exec 12 -- nvidia-smi");
  const Result<JobRef> job = format::parse_job_ref(invocation.words.front());
  MUSTER_TRY(job);
  StepWish wish = visit({invocation.words.begin() + 1, invocation.words.end()}, {}, invocation.has("tty"));
  if (invocation.has("node")) wish.request.on_nodes.names = {invocation.text("node")};
  if (invocation.has("all")) wish.request.tasks.reset();
  wish.label = wish.keep_going = invocation.has("all");
  return status_of(run_step(client, *job, std::move(wish)));
}

Result<int> step(Client& client, const Invocation& invocation) {
  const std::string id = invocation.has("job") ? invocation.text("job") : os::variable("MUSTER_JOB_ID");
  if (id.empty())
    return fail(ErrorCode::kInvalid, "a step runs in a job, and this is outside any",
                "name one with --job, or use `muster run`");
  if (invocation.words.empty())
    return fail(ErrorCode::kInvalid, "the step has nothing to run", "put a command after --");
  const Result<JobRef> job = format::parse_job_ref(id);
  MUSTER_TRY(job);
  const Result<std::string> directory = os::working_directory();
  MUSTER_TRY(directory);
  StepWish wish{.request = {.wait = true},
                .run = {.command = {invocation.words},
                        .env = client::passable_environment(),
                        .in_job_env = true,
                        .directory = *directory,
                        .umask = client::own_umask(),
                        .ulimit = client::own_ulimits()},
                .terminal = invocation.has("tty"),
                .label = invocation.has("label"),
                .pmix = invocation.has("pmix"),
                .keep_going = invocation.has("keep_going")};
  MUSTER_TRY(invocation.apply_to(wish.request));
  wish.request.exact |= invocation.has("cpus_per_task");
  return status_of(run_step(client, *job, std::move(wish)));
}

// The caller's latest job on that node.
Result<JobId> job_on(Client& client, const std::string& node, const std::string& user) {
  const Result<std::vector<api::Job>> jobs = client.jobs({.state = {JobState::kRunning}, .user = user});
  MUSTER_TRY(jobs);
  for (const api::Job& job : *jobs | std::views::reverse) {
    if (job.attempts.empty() || job.attempts.back().stopping) continue;
    if (std::ranges::count(job.attempts.back().tasks, node, &api::Task::node) > 0) return job.id;
  }
  return fail(ErrorCode::kForbidden, fmt::format("{} has no job on {}", user, node),
              "`muster run --tty -- bash` gets you one");
}

Result<int> ssh_gate(Client& client, const Invocation& invocation) {
  const Result<api::Site> site = client.call<api::Site>("GET", "/v1/site");
  MUSTER_TRY(site);
  std::string node = invocation.has("node") ? invocation.text("node") : site->node;
  if (node.empty()) node = os::host_name();
  const Result<JobId> job = job_on(client, node, site->user);
  MUSTER_TRY(job);
  const passwd* account = ::getpwuid(::getuid());
  const std::string shell = account == nullptr || *account->pw_shell == '\0' ? "/bin/sh" : account->pw_shell;
  const std::string command = os::variable("SSH_ORIGINAL_COMMAND");
  StepWish wish = visit({shell, "-l"}, {node}, ::isatty(STDIN_FILENO) != 0);
  if (!command.empty()) wish.run.command.words = {shell, "-c", command};
  wish.request.name = "ssh";
  wish.run.env = client::passable_environment();
  wish.run.directory = os::working_directory().value_or("");
  return status_of(run_step(client, {.id = *job}, std::move(wish)));
}

Result<int> signal(Client& client, const Invocation& invocation) {
  api::SignalRequest request;
  MUSTER_TRY(invocation.apply_to(request));
  return change_each(client, invocation, "signal", client::body_of(request));
}

Result<int> requeue(Client& client, const Invocation& invocation) {
  return change_each(client, invocation, "requeue",
                     client::body_of(api::RequeueRequest{.hold = invocation.has("hold")}));
}
Result<int> suspend(Client& client, const Invocation& invocation) {
  return change_each(client, invocation, "suspend");
}
Result<int> resume(Client& client, const Invocation& invocation) {
  return change_each(client, invocation, "resume");
}

Command for_each_job(std::string_view name, std::string_view summary, std::vector<Flag> flags,
                     std::string_view example, Result<int> (*run)(const Invocation&)) {
  flags.insert(flags.end(), {kJsonFlag, kServerFlag});
  return {.name = name,
          .section = "Jobs",
          .summary = summary,
          .words = Words::kOneOrMore,
          .usage = "JOB...",
          .flags = std::move(flags),
          .examples = {example},
          .run = run};
}

}  // namespace

Result<int> run_on_terminal(Client& client, JobSpec spec) {
  if (spec.groups.size() != 1 || spec.groups[0].command.words.empty())
    return fail(ErrorCode::kInvalid, "--tty is for one command",
                "such as: muster run --gpus 1 --tty -- bash");
  StepWish wish = visit(std::exchange(spec.groups[0].command.words, {}), {}, /*terminal=*/true);
  const std::string& program = wish.run.command.words.front();
  if (spec.name.empty()) spec.name = program.substr(program.rfind('/') + 1, 64);
  spec.runs_on = RunsOn::kNone;
  spec.interactive = true;
  const client::Shepherd shepherd(client);
  Result<api::Job> job = client.submit(spec);
  MUSTER_TRY(job);
  shepherd.watch(job->id);
  if (job->reason) note(fmt::format("job {} is waiting: {}", to_text(job->id), job->reason->text));
  job = client::await_job(client, *job, [](const api::Job& now) { return now.state == JobState::kRunning; });
  MUSTER_TRY(job);
  if (job->ended())
    return fail(ErrorCode::kConflict, fmt::format("job {} has ended: {}", to_text(job->id), job->message));
  const Result<TaskEnd> end = run_step(client, job->ref, std::move(wish));
  MUSTER_TRY(end);
  MUSTER_TRY(client::finish_allocation(client, job->id, *end));
  shepherd.dismiss();
  return status_of(end);
}

std::vector<Command> step_commands() {
  using format::Tag;
  return {
      {.name = "exec",
       .section = "Jobs",
       .summary = "Run a command inside a job that runs",
       .words = Words::kOneOrMore,
       .usage = "JOB -- COMMAND...",
       .flags = {{.name = "node", .value = "NODE", .help = "Default: the job's first"},
                 {.name = "all", .help = "On each of its nodes"},
                 kTtyFlag,
                 kServerFlag},
       .details = "It has the job's GPUs, limits, variables and directory, and waits for nothing.",
       .examples = {"muster exec 12 -- nvidia-smi", "muster exec 12 --tty -- bash"},
       .run = with_client<exec>},
      {.name = "step",
       .section = "Jobs",
       .summary = "From inside a job, run copies of a program on a part of it",
       .words = Words::kProgram,
       .usage = "-- COMMAND...",
       .flags = flags_for(record_of(Tag<StepRequest>{}),
                          {{.name = "tasks", .value = "N", .letter = 'n'},
                           {.name = "nodes", .value = "N", .letter = 'N'},
                           {.name = "tasks_per_node", .value = "N"},
                           {.name = "cpus_per_task", .value = "N", .letter = 'c'},
                           {.name = "gpus", .value = "N", .letter = 'g'},
                           {.name = "gpus_per_task", .value = "N"},
                           {.name = "memory", .value = "SIZE"},
                           {.name = "on_nodes", .value = "NODES"},
                           {.name = "exclude_nodes", .value = "NODES"},
                           {.name = "name", .value = "NAME"},
                           {.name = "exact"},
                           {.name = "overlap"},
                           {.name = "overcommit"}},
                          {{.name = "job", .value = "JOB", .help = "Default: the one that this is in"},
                           {.name = "keep_going", .help = "Let the other tasks outlive one that fails"},
                           {.name = "pmix", .help = "Serve PMIx, as MPI programs need"},
                           {.name = "label", .help = "Begin each line with its task's number"},
                           kTtyFlag,
                           kServerFlag}),
       .details = "It waits while other steps have what it needs. Submit the job with --runs-on first, so "
                  "that only one node starts steps.",
       .examples = {"muster step --tasks-per-node 8 --gpus-per-task 1 --pmix -- ./solver"},
       .run = with_client<step>},
      for_each_job("signal", "Send a signal to jobs that run",
                   flags_for(record_of(Tag<api::SignalRequest>{}),
                             {{.name = "signal", .value = "SIGNAL", .letter = 's'},
                              {.name = "target", .value = "WHOM"},
                              {.name = "step", .value = "N"}}),
                   "muster signal -s USR1 12", with_client<signal>),
      for_each_job("requeue", "Stop jobs, and let them wait again in their old place",
                   {{.name = "hold", .help = "Until they are released"}}, "muster requeue 12",
                   with_client<requeue>),
      for_each_job("suspend", "Freeze jobs and their time limits", {}, "muster suspend 12",
                   with_client<suspend>),
      for_each_job("resume", "Let suspended jobs go on", {}, "muster resume 12", with_client<resume>),
      {.name = "ssh-gate",
       .section = "Setting up",
       .summary = "For sshd's ForceCommand: let users in only to their own job on this node",
       .flags = {{.name = "node", .value = "NODE", .help = "Default: the agent's, else this machine's name"},
                 kServerFlag},
       .examples = {"muster ssh-gate"},
       .run = with_client<ssh_gate>},
  };
}

}  // namespace muster::cli
