#include "server/launch.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <utility>

#include "format/slurm_variables.h"
#include "model/admission_rules.h"
#include "model/output_path.h"
#include "model/text.h"
#include "server/stalls.h"

namespace muster::server {
namespace {

// The task's MIG instance, if it has one. It has a UUID if an administrator made it.
std::optional<MigInstance> instance_of(const Task& task, const TaskGroup& group, const Hardware& hardware) {
  if (!task.mig_start) return std::nullopt;
  for (MigInstance& instance : hardware.instances_on(task.gpus.first())) {
    if (instance.start == task.mig_start && instance.profile == group.mig) return std::move(instance);
  }
  return MigInstance{.profile = group.mig, .start = *task.mig_start, .slices = task.mig_slices()};
}

// Of a shared card whose size is known.
std::optional<Bytes> memory_share_of(const Task& task, const TaskGroup& group, const Hardware& hardware) {
  if (!task.share || task.mig_start || hardware.gpu_memory == Bytes{0}) return std::nullopt;
  return group.gpu_memory.value_or(
      kMebibyte * (hardware.gpu_memory.count / kMebibyte.count * task.share->count / kWholeGpu.count));
}

// By UUID where the cards are real: CUDA's own numbering need not be the driver's.
Environment gpu_facts_of(const Task& task, const TaskGroup& group, const Hardware& hardware) {
  std::vector<std::string> names;
  std::vector<std::string> nics;
  for (const int index : task.gpus.indices()) {
    const bool is_real = index < std::ssize(hardware.cards);
    names.push_back(is_real ? hardware.cards[index].uuid : std::to_string(index));
    if (is_real && !hardware.cards[index].nic.empty()) nics.push_back(hardware.cards[index].nic);
  }
  if (const auto instance = instance_of(task, group, hardware); instance && !instance->uuid.empty())
    names = {instance->uuid};
  Environment facts{{"CUDA_VISIBLE_DEVICES", joined(names, ",")}};
  if (!nics.empty()) facts.emplace("MUSTER_GPU_NICS", joined(nics, ","));
  if (task.share) facts.emplace("MUSTER_GPU_SHARE", to_text(task.gpu_amount()));
  if (const std::optional<Bytes> memory = memory_share_of(task, group, hardware))
    facts.emplace("MUSTER_GPU_MEMORY_MIB", std::to_string(memory->count / kMebibyte.count));
  return facts;
}

// Its place in its group, and where each group with a name is.
Environment group_facts_of(const JobSpec& spec, const Attempt& attempt, int rank, const LaunchSite& site) {
  constexpr int kMostListed = 1024;  // Linux bounds a variable, and each task gets them all.
  Environment facts;
  for (int first = 0; const TaskGroup& group : spec.groups) {
    const int size = spec.is_elastic() ? static_cast<int>(attempt.tasks.size()) : group.nodes.value_or(1);
    const std::span<const Task> tasks = std::span(attempt.tasks).subspan(first, size);
    if (const int own = rank - std::exchange(first, first + size); own >= 0 && own < size)
      facts.insert({{"MUSTER_GROUP", group.name},
                    {"MUSTER_GROUP_RANK", std::to_string(own)},
                    {"MUSTER_GROUP_SIZE", std::to_string(size)}});
    if (group.name.empty()) continue;
    std::vector<std::string> addresses;
    for (const Task& task : tasks.first(size <= kMostListed ? size : 1))
      addresses.push_back(site.address_of(task.node));
    facts.emplace("MUSTER_ADDR_" + as_variable(group.name), addresses.front());
    if (size <= kMostListed) facts.emplace("MUSTER_ADDRS_" + as_variable(group.name), joined(addresses, ","));
  }
  return facts;
}

// Those that follow from its ports and signals, and from what has made it.
Environment workflow_facts_of(const JobSpec& spec, const Attempt& attempt) {
  Environment facts;
  if (!attempt.ports.empty()) {
    std::vector<std::string> ports(attempt.ports.size());
    std::ranges::transform(attempt.ports, ports.begin(), [](int port) { return std::to_string(port); });
    facts = {{"MUSTER_PORT", ports.front()}, {"MUSTER_PORTS", joined(ports, ",")}};
  }
  if (spec.stop_signal != Signal::kTerminate || spec.checkpoint_signal) {
    std::string& numbers = facts["MUSTER_STOP_SIGNALS"] =
        fmt::format("{}", std::to_underlying(spec.stop_signal));
    if (spec.checkpoint_signal) numbers += fmt::format(",{}", std::to_underlying(*spec.checkpoint_signal));
  }
  if (spec.part_of.pipeline) facts.emplace("MUSTER_PIPELINE_ID", to_text(*spec.part_of.pipeline));
  if (!spec.part_of.service.empty())
    facts.insert({{"MUSTER_SERVICE", spec.part_of.service},
                  {"MUSTER_REVISION", std::to_string(spec.part_of.revision)}});
  return facts;
}

// The facts of this task. Nothing overrides them.
Environment facts_of(const Job& job, const TaskId& id, const Node& node, const LaunchSite& site) {
  const Attempt& attempt = job.attempts[id.attempt - 1];
  const Task& task = attempt.tasks[id.rank];
  Environment facts{{"MUSTER_JOB_ID", to_text(job.id)},
                    {"MUSTER_JOB_NAME", std::string(job.name())},
                    {"MUSTER_JOB_TOKEN", site.job_token},
                    {"MUSTER_ATTEMPT", std::to_string(id.attempt)},
                    {"MUSTER_NODE", task.node},
                    {"MUSTER_NODE_RANK", std::to_string(id.rank)},
                    {"MUSTER_NODE_COUNT", std::to_string(attempt.tasks.size())},
                    {"MUSTER_CPUS", to_text(task.cpus)}};
  // Slurm's scripts set their own, and would be misled by torchrun's defaults.
  if (job.spec->dialect == Dialect::kTorchrun) {
    facts.insert(
        {{"MASTER_ADDR", site.master_address}, {"MASTER_PORT", std::to_string(attempt.master_port)}});
  } else if (job.spec->has_program_on(id.rank)) {
    const api::Job view = api::view_of(job, std::nullopt);
    facts.merge(format::slurm_option_variables(job.spec->notes));
    facts.merge(format::slurm_job_variables(view));
    facts.merge(format::slurm_node_variables(view, id.rank));
  }
  facts.merge(gpu_facts_of(task, job.spec->groups[task.group], node.hardware));
  if (!job.spec->groups[task.group].name.empty())
    facts.merge(group_facts_of(*job.spec, attempt, id.rank, site));
  facts.merge(workflow_facts_of(*job.spec, attempt));
  if (job.element) {
    facts.emplace("MUSTER_ARRAY_ID", to_text(job.element->array));
    facts.emplace("MUSTER_ARRAY_INDEX", std::to_string(job.element->index));
  }
  return facts;
}

// torchrun reads the default of each option from PET_<OPTION>.
Environment torchrun_defaults(const Environment& facts, const Task& task) {
  return {{"PET_NNODES", facts.at("MUSTER_NODE_COUNT")},
          {"PET_NODE_RANK", facts.at("MUSTER_NODE_RANK")},
          {"PET_NPROC_PER_NODE", std::to_string(std::max<std::int64_t>(task.gpus.size().count, 1))},
          {"PET_MASTER_ADDR", facts.at("MASTER_ADDR")},
          {"PET_MASTER_PORT", facts.at("MASTER_PORT")}};
}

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

  // Inserting never replaces, so the strongest come first.
  Environment env = facts_of(job, task, node, site);
  env.insert(spec.env.get().begin(), spec.env.get().end());
  if (spec.dialect == Dialect::kTorchrun) env.merge(torchrun_defaults(env, placed));
  env.insert(site.config.env.begin(), site.config.env.end());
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
