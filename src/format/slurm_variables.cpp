#include "format/slurm_variables.h"

#include <fmt/core.h>

#include "format/ranges.h"
#include "format/units.h"
#include "model/text.h"

namespace muster::format {

std::string slurm_counts(std::span<const std::int64_t> counts) {
  std::vector<std::string> runs;
  for (std::size_t first = 0, last = 0; first < counts.size(); first = last) {
    while (last < counts.size() && counts[last] == counts[first]) ++last;
    runs.push_back(last - first == 1 ? std::to_string(counts[first])
                                     : fmt::format("{}(x{})", counts[first], last - first));
  }
  return joined(runs, ",");
}

std::string comma_separated(std::span<const int> numbers) {
  std::string text;
  for (const int number : numbers) text += (text.empty() ? "" : ",") + std::to_string(number);
  return text;
}

Environment slurm_option_variables(const Notes& notes) {
  Environment variables{{"SLURM_JOB_QOS", "normal"}};
  for (const auto& [option, name] : {std::pair("tasks", "SLURM_NTASKS"),
                                     {"tasks", "SLURM_NPROCS"},
                                     {"ntasks-per-node", "SLURM_NTASKS_PER_NODE"},
                                     {"ntasks-per-gpu", "SLURM_NTASKS_PER_GPU"},
                                     {"cpus-per-task", "SLURM_CPUS_PER_TASK"},
                                     {"cpus-per-gpu", "SLURM_CPUS_PER_GPU"},
                                     {"gpus", "SLURM_GPUS"},
                                     {"gpus-per-node", "SLURM_GPUS_PER_NODE"},
                                     {"gpus-per-task", "SLURM_GPUS_PER_TASK"},
                                     {"qos", "SLURM_JOB_QOS"},
                                     {"reservation", "SLURM_JOB_RESERVATION"},
                                     {"licenses", "SLURM_JOB_LICENSES"}}) {
    if (const auto note = notes.find(option); note != notes.end()) variables[name] = note->second;
  }
  for (const auto& [option, name] : {std::pair("mem", "SLURM_MEM_PER_NODE"),
                                     {"mem-per-cpu", "SLURM_MEM_PER_CPU"},
                                     {"mem-per-gpu", "SLURM_MEM_PER_GPU"}}) {
    if (const auto note = notes.find(option); note != notes.end())
      variables[name] = std::to_string(parse_size(note->second).value_or(Bytes{}).count / kMebibyte.count);
  }
  if (notes.contains("overcommit")) variables["SLURM_OVERCOMMIT"] = "1";
  return variables;
}

Environment slurm_job_variables(const api::Job& job) {
  const auto note = job.notes.find("cpus-per-task");
  const std::int64_t cpus_per_task =
      note == job.notes.end() ? 1 : parse_integer(note->second, 1, INT32_MAX).value_or(1);
  std::vector<std::string> nodes;
  std::vector<std::int64_t> cpus;
  std::vector<std::int64_t> slots;
  for (const api::Task& task : job.attempts.back().tasks) {
    nodes.push_back(task.node);
    cpus.push_back(whole_cpus(task.cpus));
    slots.push_back(std::max<std::int64_t>(cpus.back() / cpus_per_task, 1));
  }
  const std::string list = host_list_text(nodes);
  Environment variables{{"SLURM_JOB_ID", to_text(job.id)},
                        {"SLURM_JOBID", to_text(job.id)},
                        {"SLURM_JOB_NAME", job.name},
                        {"SLURM_JOB_USER", job.user},
                        {"SLURM_JOB_PARTITION", job.node_set.empty() ? job.queue : job.node_set},
                        {"SLURM_JOB_ACCOUNT", job.project.empty() ? job.queue : job.project},
                        {"SLURM_JOB_NODELIST", list},
                        {"SLURM_NODELIST", list},
                        {"SLURM_NODE_ALIASES", "(null)"},
                        {"SLURM_JOB_NUM_NODES", std::to_string(nodes.size())},
                        {"SLURM_NNODES", std::to_string(nodes.size())},
                        {"SLURM_JOB_CPUS_PER_NODE", slurm_counts(cpus)}};
  const auto layout = job.notes.find("layout");
  variables["SLURM_TASKS_PER_NODE"] = layout == job.notes.end() ? slurm_counts(slots) : layout->second;
  const auto seconds = [](Instant at) { return std::to_string(at.time_since_epoch() / 1s); };
  variables["SLURM_JOB_START_TIME"] = seconds(job.attempts.back().start);
  if (job.time) variables["SLURM_JOB_END_TIME"] = seconds(job.attempts.back().start + *job.time);
  if (job.attempts.size() > 1) variables["SLURM_RESTART_COUNT"] = std::to_string(job.attempts.size() - 1);
  if (job.ref.index) {
    variables["SLURM_ARRAY_JOB_ID"] = to_text(job.ref.id);
    variables["SLURM_ARRAY_TASK_ID"] = std::to_string(*job.ref.index);
  }
  return variables;
}

Environment slurm_node_variables(const api::Job& job, int rank) {
  const api::Task& task = job.attempts.back().tasks[rank];
  Environment variables{{"SLURMD_NODENAME", task.node},
                        {"HOSTNAME", task.node},
                        {"SLURM_TOPOLOGY_ADDR", task.node},
                        {"SLURM_TOPOLOGY_ADDR_PATTERN", "node"},
                        {"SLURM_CPUS_ON_NODE", std::to_string(whole_cpus(task.cpus))},
                        {"SLURM_NODEID", "0"},
                        {"SLURM_PROCID", "0"},
                        {"SLURM_LOCALID", "0"},
                        {"SLURM_GTIDS", "0"}};
  if (!job.notes.contains("mem") && !job.notes.contains("mem-per-cpu") &&
      !job.notes.contains("mem-per-gpu")) {
    const std::int64_t cpus = std::max<std::int64_t>(whole_cpus(task.cpus), 1);
    variables["SLURM_MEM_PER_CPU"] = std::to_string(task.memory_bytes / cpus / kMebibyte.count);
  }
  if (task.gpus.size() == Gpus{0}) return variables;
  variables["SLURM_GPUS_ON_NODE"] = std::to_string(task.gpus.size().count);
  variables["SLURM_JOB_GPUS"] = comma_separated(task.gpus.indices());
  return variables;
}

}  // namespace muster::format
