#include <fmt/core.h>

#include <numeric>

#include "client/waiting.h"
#include "format/slurm_variables.h"
#include "format/units.h"
#include "os/process.h"
#include "slurm/exporting.h"
#include "slurm/job_options.h"
#include "slurm/job_request.h"
#include "slurm/step_programs.h"

namespace muster::slurm {
namespace {

std::string program_name(const Given& given) {
  return given.words[0].substr(given.words[0].rfind('/') + 1).substr(0, 200);
}

// Those variables of an allocation that say how large it is, and not how its steps are to run.
Given without_job_options(Given inherited) {
  for (const char* option : {"job-name", "gpus", "gpus-per-node", "gres", "mem", "mem-per-cpu", "mem-per-gpu",
                             "time", "cpus-per-task", "cpus-per-gpu", "exclusive"})
    inherited.erase(option);
  return inherited;
}

std::optional<int> count_in(const char* variable) {
  const Result<std::int64_t> count = format::parse_integer(os::variable(variable), 1, INT32_MAX);
  return count ? std::optional(static_cast<int>(*count)) : std::nullopt;
}

// What the allocation was asked for is what a step has, unless it says otherwise.
void inherit_tasks(const Given& given, StepRequest& request) {
  if (request.tasks || request.tasks_per_node) return;
  const bool chooses_nodes = request.nodes || !request.on_nodes.empty() || !request.exclude_nodes.empty();
  request.tasks_per_node = count_in("SLURM_NTASKS_PER_NODE");
  if (!chooses_nodes || !request.tasks_per_node) request.tasks = count_in("SLURM_NTASKS");
  if (request.tasks < request.nodes && given.has("nodes")) request.tasks.reset();
}

StepRequest step_request(const Given& given, const Size& size) {
  const auto gpus = [](std::optional<int> count) {
    return count ? std::optional(Gpus{*count}) : std::nullopt;
  };
  StepRequest request{
      .name = given.has("job-name") ? given.text("job-name") : program_name(given),
      .tasks = size.tasks,
      .nodes = size.tasks ? std::min(size.least_nodes, size.tasks) : size.least_nodes,
      .tasks_per_node = size.tasks_per_node,
      .cpus_per_task = kOneCpu * size.cpus_per_task.value_or(1),
      .exact = (given.has("exact") || given.has("exclusive") || size.cpus_per_task) && !given.has("whole"),
      .overcommit = size.overcommit,
      // A step inside a step would wait for ever for the one that it is in.
      .overlap = given.has("overlap") || !os::variable("SLURM_STEP_ID").empty(),
      .memory = size.memory,
      .gpus = gpus(size.gpus),
      .gpus_per_node = gpus(size.gpus_per_node),
      .gpus_per_task = gpus(size.gpus_per_task),
      .on_nodes = size.on_nodes,
      .exclude_nodes = size.exclude_nodes,
      .wait = !given.has("immediate")};
  if (size.memory_per_cpu)
    request.memory_per_task = *size.memory_per_cpu * std::min(size.cpus_per_task.value_or(1), 4096);
  return request;
}

// --relative: from that node of the allocation on.
Result<> skip_nodes(Tool& tool, const Given& given, const JobRef& ref, StepRequest& request) {
  std::optional<int> first;
  MUSTER_TRY(given.read_count("relative", first, 0));
  if (!first) return {};
  const Result<api::Job> job = tool.call("GET", client::Client::job_path(ref));
  MUSTER_TRY(job);
  if (job->attempts.empty()) return {};
  for (const api::Task& task : job->attempts.back().tasks) {
    if (task.rank < *first) request.exclude_nodes.names.push_back(task.node);
  }
  return {};
}

Result<TaskEnd> run(Tool& tool, const Given& given, const Size& size, const api::StartedStep& step,
                    Environment env) {
  Result<StepSetup> setup = set_up_step(given, size, step, std::move(env));
  MUSTER_TRY(setup);
  setup->conduct.on_failure = [&](int task, const std::string& node, const TaskEnd& end) {
    tool.say(fmt::format("error: {}: task {}: {}", node, task,
                         end.exit_code && end.cause != Ending::kNotStarted
                             ? fmt::format("Exited with exit code {}", *end.exit_code)
                             : end.message));
  };
  setup->conduct.on_news = [&](const std::string& text) { tool.say(text); };
  return client::run_step(**tool.client(), step, std::move(setup->plan), setup->conduct);
}

// Slurm gives the number of the error for a program that can't be run, where a shell gives 127 or 126.
int exit_status_of(const TaskEnd& end) {
  if (end.cause == Ending::kNotStarted && end.exit_code >= 126) return end.exit_code == 127 ? ENOENT : EACCES;
  return client::exit_status_of(end);
}

Result<int> run_in_job(Tool& tool, Given given, const JobRef& job, bool is_own_job) {
  add_defaults(given, without_job_options(options_in_environment(srun_options(), "SLURM_")));
  if (const std::string cpus = os::variable("SRUN_CPUS_PER_TASK");
      !cpus.empty() && !given.has("cpus-per-task"))
    given.set("cpus-per-task", cpus);
  MUSTER_TRY(check_step_options(given));
  const Result<Size> size = read_size(given);
  MUSTER_TRY(size);
  Result<Environment> env = exported_environment(given, is_own_job ? Bound::kForAStep : Bound::kForANewJob);
  MUSTER_TRY(env);
  StepRequest request = step_request(given, *size);
  if (is_own_job) inherit_tasks(given, request);
  MUSTER_TRY(skip_nodes(tool, given, job, request));

  MUSTER_TRY(tool.client());
  const client::Shepherd shepherd(**tool.client());
  const auto start = [&](const StepRequest& asked) {
    return client::start_step(**tool.client(), job, asked, [&](const Error& why) {
      if (!given.has("quiet"))
        tool.say(fmt::format("Job {} step creation temporarily disabled, retrying ({})", to_text(job),
                             why.message));
    });
  };
  // The job's --cpus-per-task holds for a step that says none, unless that has more tasks than would then
  // fit.
  StepRequest wider = request;
  if (is_own_job && !size->cpus_per_task)
    wider.cpus_per_task = kOneCpu * count_in("SLURM_CPUS_PER_TASK").value_or(1);
  Result<api::StartedStep> step = start(wider);
  const auto never_fits = [&] { return !step && step.error().code == ErrorCode::kNeverFits; };
  if (never_fits() && wider.cpus_per_task != request.cpus_per_task) step = start(request);
  // The nodes that it names are the least that it has.
  if (never_fits() && is_own_job && !request.on_nodes.empty() && !given.has("nodes")) {
    request.nodes = std::min(count_in("SLURM_JOB_NUM_NODES"), request.tasks);
    step = start(request);
  }
  if (!step)
    return fail(step.error().code,
                fmt::format("Unable to create step for job {}: {}", to_text(job), step.error().message),
                step.error().hint);
  shepherd.watch(*step);
  const Result<TaskEnd> end = run(tool, given, *size, *step, std::move(*env));
  MUSTER_TRY(end);
  std::ignore = client::end_step(**tool.client(), *step, *end, client::Then::kJobGoesOn);
  shepherd.dismiss();
  return exit_status_of(*end);
}

Result<int> run_as_job(Tool& tool, Given given) {
  add_defaults(given, options_in_environment(srun_options(), "SLURM_"));
  MUSTER_TRY(check_step_options(given));
  if (!given.has("job-name")) given.set("job-name", program_name(given));
  Result<JobRequest> request = job_request(tool, given);
  MUSTER_TRY(request);
  Result<Environment> exported = exported_environment(given, Bound::kForANewJob);
  MUSTER_TRY(exported);
  Environment env = std::move(request->variables);
  env.merge(format::slurm_option_variables(request->spec.notes));
  env.merge(*exported);
  request->spec.env = SharedEnvironment(env);

  client::Client& client = **tool.client();
  const client::Shepherd shepherd(client);
  const Result<api::Job> job = allocate(tool, given, request->spec, shepherd);
  MUSTER_TRY(job);
  if (given.has("test-only")) return 0;
  const Size& size = request->size;
  const StepRequest whole{
      .name = job->name,
      .tasks = static_cast<int>(std::reduce(request->tasks.begin(), request->tasks.end())),
      .nodes = static_cast<int>(request->tasks.size()),
      .overcommit = true};
  const Result<api::StartedStep> step = client::start_step(client, job->ref, whole, nullptr);
  MUSTER_TRY(step);
  given.erase("time");  // It is the job's.
  const Result<TaskEnd> end = run(tool, given, size, *step, std::move(env));
  MUSTER_TRY(end);
  const Result<api::Job> finished = client::end_step(client, *step, *end, client::Then::kJobEnds);
  MUSTER_TRY(finished);
  shepherd.dismiss();
  if (finished->ended() && end->cause != Ending::kExited && !finished->message.empty())
    tool.say(fmt::format("job {}: {}", to_text(job->id), finished->message));
  return exit_status_of(*end);
}

}  // namespace

Result<int> srun(Tool& tool) {
  Result<std::optional<Given>> parsed = tool.parse(srun_options(), Operands::kEndOptions);
  MUSTER_TRY(parsed);
  if (!*parsed) return 0;
  Given& given = **parsed;
  if (given.text("mpi") == "list") {
    tool.out() = "MPI plugin types are...\n\tnone\n\tpmix\n";
    return 0;
  }
  MUSTER_TRY(check_values(tool, given));
  const std::string own = os::variable("SLURM_JOB_ID");
  const std::string id = given.has("jobid") ? given.text("jobid") : own;
  if (id.empty() || given.has("test-only")) return run_as_job(tool, std::move(given));
  const Result<JobRef> job = format::parse_job_ref(id);
  if (!job) return Given::blame("jobid", job.error());
  return run_in_job(tool, std::move(given), *job, id == own);
}

}  // namespace muster::slurm
