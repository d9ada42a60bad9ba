#include "model/job_spec.h"

#include <algorithm>

namespace muster {

std::set<std::string> JobSpec::secret_names() const {
  std::set<std::string> names(secret_files.begin(), secret_files.end());
  for (const auto& [variable, secret] : secrets) names.insert(secret);
  return names;
}

std::vector<Dependency> JobSpec::all_dependencies() const {
  std::vector<Dependency> all = depends;
  for (const JobRef& job : after) all.push_back({.job = job});
  return all;
}

MilliGpus JobSpec::total_gpus() const {
  MilliGpus gpus;
  for (const TaskGroup& group : groups) gpus = gpus + group.gpus;
  return gpus;
}

int JobSpec::total_nodes() const {
  int nodes = 0;
  for (const TaskGroup& group : groups) nodes += group.nodes.value_or(1);
  return nodes;
}

Result<JobSpec> changed(JobSpec spec, const JobChange& change) {
  const auto replace = [](auto& field, const auto& given) {
    if (given) field = *given;  // NOLINT(bugprone-optional-value-conversion): some fields are plain.
  };
  replace(spec.name, change.name);
  replace(spec.queue, change.queue);
  replace(spec.node_set, change.node_set);
  replace(spec.priority, change.priority);
  replace(spec.time, change.time);
  replace(spec.checkpoint, change.checkpoint);
  replace(spec.preemptible, change.preemptible);
  replace(spec.project, change.project);
  replace(spec.comment, change.comment);
  replace(spec.begin, change.begin);
  replace(spec.depends, change.depends);
  replace(spec.depends_on_any, change.depends_on_any);
  replace(spec.run_once, change.run_once);
  replace(spec.output, change.output);
  replace(spec.error, change.error);
  replace(spec.notes, change.notes);
  replace(spec.deadline, change.deadline);
  replace(spec.optimize, change.optimize);
  replace(spec.spot, change.spot);
  for (TaskGroup& group : spec.groups) replace(group.placing.exclude_nodes, change.exclude_nodes);
  if (change.depends) spec.after.clear();
  if (change.no_time_limit == true) spec.time.reset();
  if (change.most_running) {
    if (!spec.array || *change.most_running < 0)
      return fail(ErrorCode::kInvalid, "most_running is for an array, and from 0 up");
    spec.array->most_running = change.most_running == 0 ? std::nullopt : change.most_running;
  }
  if (!change.changes_size()) return spec;
  if (spec.is_of_pods())
    return fail(ErrorCode::kInvalid, "the size of this job is that of its pods", "change them in Kubernetes");
  if (spec.groups.size() != 1) {
    return fail(ErrorCode::kInvalid, "the size of a job with several groups can't be changed",
                "submit it anew");
  }
  TaskGroup& group = spec.groups.front();
  replace(group.gpus, change.gpus);
  replace(group.gpu_type, change.gpu_type);
  replace(group.nodes, change.nodes);
  replace(group.cpus, change.cpus);
  replace(group.memory, change.memory);
  replace(group.placing.within, change.within);
  replace(group.placing.on_nodes, change.on_nodes);
  replace(group.placing.mix_gpu_types, change.mix_gpu_types);
  if (change.within && change.within->empty()) group.placing.segment.reset();
  if (change.gpus) {
    group.gpu_memory.reset();
    group.mig.clear();
  }
  return spec;
}

}  // namespace muster
