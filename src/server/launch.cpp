#include "server/launch.h"

#include <algorithm>

#include "model/output_path.h"
#include "model/text.h"

namespace muster::server {
namespace {

// By UUID where the cards are real: CUDA's own numbering need not be the driver's.
std::string visible_devices(GpuSet gpus, const Hardware& hardware) {
  std::vector<std::string> names;
  for (const int index : gpus.indices()) {
    names.push_back(index < std::ssize(hardware.cards) ? hardware.cards[index].uuid : std::to_string(index));
  }
  return joined(names, ",");
}

// The facts of this task. Nothing overrides them.
Environment facts_of(const Job& job, const TaskId& id, const Node& node, const LaunchSite& site) {
  const Attempt& attempt = job.attempts[id.attempt - 1];
  const Task& task = attempt.tasks[id.rank];
  Environment facts{{"MUSTER_JOB_ID", to_text(job.id)},
                    {"MUSTER_JOB_NAME", job.spec->name},
                    {"MUSTER_JOB_TOKEN", site.job_token},
                    {"MUSTER_ATTEMPT", std::to_string(id.attempt)},
                    {"MUSTER_NODE", task.node},
                    {"MUSTER_NODE_RANK", std::to_string(id.rank)},
                    {"MUSTER_NODE_COUNT", std::to_string(attempt.tasks.size())},
                    {"MUSTER_CPUS", to_text(task.cpus)},
                    {"CUDA_VISIBLE_DEVICES", visible_devices(task.gpus, node.hardware)},
                    {"MASTER_ADDR", site.master_address},
                    {"MASTER_PORT", std::to_string(attempt.master_port)}};
  if (const std::string& group = job.spec->groups[task.group].name; !group.empty()) {
    facts.emplace("MUSTER_GROUP", group);
  }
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

protocol::Launch launch_of(const Job& job, const TaskId& task, const Node& node, const LaunchSite& site) {
  const JobSpec& spec = *job.spec;
  const Task& placed = *job.find_task(task);
  const TaskGroup& group = spec.groups[placed.group];

  // Inserting never replaces, so the strongest come first.
  Environment env = facts_of(job, task, node, site);
  env.insert(spec.env.begin(), spec.env.end());
  env.merge(torchrun_defaults(env, placed));
  env.insert(site.defaults.begin(), site.defaults.end());

  return {.task = task,
          .user = job.owner,
          .command = group.command,
          .script = group.script,
          .arguments = group.arguments,
          .directory = spec.directory,
          .env = std::move(env),
          .umask = spec.umask,
          .cpus = placed.cpus,
          .memory = placed.memory,
          .output = named_output(job, task, OutputStream::kStdout),
          .error = named_output(job, task, OutputStream::kStderr),
          .split_stderr = spec.has_own_stderr(),
          .time = spec.time,
          .stop_signal = spec.stop_signal,
          .grace = spec.stop_grace()};
}

std::string named_output(const Job& job, const TaskId& task, OutputStream stream) {
  const JobSpec& spec = *job.spec;
  const std::string& pattern = stream == OutputStream::kStdout ? spec.output : spec.error;
  if (pattern.empty()) return {};
  const std::string path = expand_output_path(pattern, {.task = task,
                                                        .array = job.submission(),
                                                        .index = job.ref().index.value_or(0),
                                                        .name = spec.name,
                                                        .node = job.find_task(task)->node})
                               .value_or(pattern);
  return path.starts_with('/') || spec.directory.empty() ? path : spec.directory + "/" + path;
}

}  // namespace muster::server
