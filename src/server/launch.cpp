#include "server/launch.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <utility>

#include "model/admission_rules.h"
#include "model/output_path.h"
#include "model/text.h"
#include "server/stalls.h"
#include "server/task_variables.h"

namespace muster::server {
namespace {

std::string expanded(const Job& job, const TaskId& task, const std::string& pattern) {
  return expand_output_path(pattern, {.task = task,
                                      .array = job.submission(),
                                      .index = job.ref().index.value_or(0),
                                      .name = job.name(),
                                      .node = job.find_task(task)->node})
      .value_or(pattern);
}

std::string path_for(const Job& job, const TaskId& task, const std::string& pattern) {
  const JobSpec& spec = *job.spec;
  if (pattern.empty() || !spec.has_program_on(task.rank)) return {};
  const std::string path = expanded(job, task, pattern);
  return path.starts_with('/') || spec.directory.empty() ? path : spec.directory + "/" + path;
}

Staging staging_of(const Job& job, const TaskId& task) {
  Staging staging = job.spec->staging;
  for (auto& [name, place] : staging.outputs) place = expanded(job, task, place);
  return staging;
}

std::string stamp_of(const Job& job) {
  return fmt::format("{}-{}", to_text(job.submission()), job.submit.time_since_epoch().count());
}

// The same for all its attempts and ranks. Ids begin again in another cluster, so the default name has the
// time too.
std::string checkpoint_dir_of(const Job& job, const TaskId& task, const std::string& root) {
  const JobSpec& spec = *job.spec;
  if (spec.checkpoint_dir.empty() && !spec.checkpoint) return {};
  const TaskId first{.job = task.job, .attempt = 1};
  const std::string own = fmt::format("{}-{}", to_text(job.id), job.submit.time_since_epoch() / 1s);
  if (!spec.checkpoint_dir.empty()) return path_for(job, first, spec.checkpoint_dir);
  return root.empty() ? path_for(job, first, "muster-checkpoints/" + own)
                      : fmt::format("{}/{}/{}", root, job.owner.name, own);
}

// The checks that are known to fail on a node that takes work all the same.
std::vector<std::string> waived_on(const Node& node) {
  std::vector<std::string> names;
  for (const FailedCheck& check : node.drain ? std::span<const FailedCheck>() : node.report.health.failing)
    names.push_back(check.name);
  return names;
}

}  // namespace

protocol::Launch launch_of(const Job& job, const TaskId& task, const Node& node, const LaunchSite& site) {
  const JobSpec& spec = *job.spec;
  const Task& placed = *job.find_task(task);
  TaskGroup group = job.whole_group(placed.group);

  Environment env = variables_of(job, task, node, site);
  const std::string checkpoints = checkpoint_dir_of(job, task, site.config.checkpoint_root);
  if (!checkpoints.empty()) env["MUSTER_CHECKPOINT_DIR"] = checkpoints;

  std::optional<MigInstance> to_make = instance_of(placed, group, node.hardware);
  if (to_make && !to_make->uuid.empty()) to_make.reset();
  const bool has_program = spec.has_program_on(task.rank);
  const bool has_real_cards = !node.hardware.cards.empty();

  return {.task = task,
          .user = job.owner,
          .command = has_program ? std::move(group.command) : Command{},
          .script = has_program ? std::move(group.script) : "",
          .arguments = std::move(group.arguments),
          .directory = spec.directory,
          .env = std::move(env),
          .umask = spec.umask,
          .ulimit = spec.ulimit,
          .cpus = placed.cpus,
          .memory = placed.memory,
          .pin = node.pins_cpus,
          .cards = has_real_cards ? placed.gpus : GpuSet{},
          .gpu_memory = has_real_cards ? memory_share_of(placed, group, node.hardware) : std::nullopt,
          .mig = std::move(to_make),
          .output = named_output(job, task, OutputStream::kStdout),
          .error = named_output(job, task, OutputStream::kStderr),
          .input = path_for(job, task, spec.input),
          .split_stderr = spec.has_own_stderr(),
          .truncate_output = spec.truncate_output,
          .time = spec.time,
          .stop_signal = spec.stop_signal,
          .grace = spec.stop_grace(),
          .warn_signal = spec.warn_signal,
          .warn_before = spec.warn_before,
          .warn_target = spec.warn_target,
          .timeout_notice = stop_notice(job, task, Outcome::kTimeout),
          .checkpoint_signal = spec.checkpoint_signal,
          .checkpoint_dir = checkpoints,
          .needs_checkpoint_dir = !spec.checkpoint_dir.empty() || !site.config.checkpoint_root.empty(),
          .watch_every = watch_interval(spec),
          .waived_checks = waived_on(node),
          .staging = staging_of(job, task),
          .staging_rules = site.config.staging,
          .stamp = stamp_of(job)};
}

protocol::Launch fetch_of(const Job& job, const Config& config) {
  Environment env = job.spec->env.get();
  env.insert(config.env.begin(), config.env.end());
  return {.task = {.job = job.id},
          .user = job.owner,
          .command = {{"fetch"}},
          .directory = "/",
          .env = std::move(env),
          .cpus = kOneCpu,
          .memory = kGibibyte * 2,
          .time = config.staging.fetch_time,
          .staging = {.inputs = job.spec->staging.inputs},
          .staging_rules = config.staging,
          .stamp = stamp_of(job)};
}

Result<> add_confinement(protocol::Launch& launch, const Job& job, const Node& node, const Policy& policy,
                         const std::map<std::string, std::string>& secrets) {
  const JobSpec& spec = *job.spec;
  if (node.report.is_before(NodeReport::kConfining) && (!secrets.empty() || !spec.container.image.empty()))
    return fail(ErrorCode::kConflict,
                fmt::format("the agent of {} is too old for images and secrets", node.name));
  if (node.report.is_before(NodeReport::kStaging) && !spec.staging.empty())
    return fail(ErrorCode::kConflict,
                fmt::format("the agent of {} is too old for inputs, outputs and code", node.name));
  launch.isolation = policy.config().security.isolation;
  if (!launch.task.is_fetch()) launch.container = spec.container;
  launch.containers = policy.config().security.containers;
  if (const Queue* leaf = policy.find_queue(spec.queue))
    launch.allowed_images = allowed_images(policy, job.owner, *leaf);

  for (const std::string& name : spec.secret_files) launch.secret_files[name] = secrets.at(name);
  std::vector<std::string> variables;
  for (const auto& [variable, name] : spec.secrets) {
    if (secrets.at(name).contains('\0'))
      return fail(ErrorCode::kInvalid,
                  fmt::format("secret '{}' has a NUL byte, and so can be given only as a file", name));
    launch.secret_env[variable] = secrets.at(name);
    variables.push_back(variable);
  }
  // So that a job that it submits does not store them among its own.
  if (!variables.empty()) launch.env["MUSTER_SECRET_VARIABLES"] = joined(variables, ",");
  return {};
}

protocol::Care care_of(const Node& node, const Policy& policy) {
  const HealthRules& rules = policy.config().health;
  protocol::Care care{.gpu_interval = rules.gpu_interval,
                      .cleared = node.cleared,
                      .recheck = rules.recheck,
                      .chore = node.chore};
  if (const Pool* pool = policy.pool_of(node.name)) care.notice = pool->notice;
  for (const Check& check : rules.checks) {
    if (!check.nodes.empty() && std::ranges::count(check.nodes.names, node.name) == 0) continue;
    care.checks.push_back({.name = check.name,
                           .command = check.command,
                           .every = check.every,
                           .before_job = check.before_job,
                           .after_job = check.after_job,
                           .timeout = check.timeout});
  }
  if (!node.chore) return care;
  care.hook = node.chore->kind == Chore::Kind::kRepair ? rules.repair : rules.reboot;
  care.hook_timeout = rules.hook_timeout;
  return care;
}

std::string stop_notice(const Job& job, const TaskId& task, Outcome outcome) {
  if (job.spec->dialect != Dialect::kSlurm) return {};
  std::string_view cause;
  if (outcome == Outcome::kTimeout) cause = " DUE TO TIME LIMIT";
  if (outcome == Outcome::kNodeFailed) cause = " DUE TO NODE FAILURE";
  if (outcome == Outcome::kRequeued) cause = " DUE TO JOB REQUEUE";
  if (is_displacement(outcome)) cause = " DUE TO PREEMPTION";
  return fmt::format("muster: error: *** JOB {} ON {} CANCELLED{} ***\n", to_text(job.id),
                     job.find_task(task)->node, cause);
}

std::string named_output(const Job& job, const TaskId& task, OutputStream stream) {
  return path_for(job, task, stream == OutputStream::kStdout ? job.spec->output : job.spec->error);
}

}  // namespace muster::server
