#include "server/task_variables.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "format/slurm_variables.h"
#include "model/text.h"

namespace muster::server {
namespace {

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

}  // namespace

Environment variables_of(const Job& job, const TaskId& task, const Node& node, const LaunchSite& site) {
  // Inserting never replaces, so the strongest come first.
  Environment env = facts_of(job, task, node, site);
  env.insert(job.spec->env.begin(), job.spec->env.end());
  if (job.spec->dialect == Dialect::kTorchrun) env.merge(torchrun_defaults(env, *job.find_task(task)));
  env.insert(site.config.env.begin(), site.config.env.end());
  return env;
}

std::optional<MigInstance> instance_of(const Task& task, const TaskGroup& group, const Hardware& hardware) {
  if (!task.mig_start) return std::nullopt;
  for (MigInstance& instance : hardware.instances_on(task.gpus.first())) {
    if (instance.start == task.mig_start && instance.profile == group.mig) return std::move(instance);
  }
  return MigInstance{.profile = group.mig, .start = *task.mig_start, .slices = task.mig_slices()};
}

std::optional<Bytes> memory_share_of(const Task& task, const TaskGroup& group, const Hardware& hardware) {
  if (!task.share || task.mig_start || hardware.gpu_memory == Bytes{0}) return std::nullopt;
  return group.gpu_memory.value_or(
      kMebibyte * (hardware.gpu_memory.count / kMebibyte.count * task.share->count / kWholeGpu.count));
}

}  // namespace muster::server
