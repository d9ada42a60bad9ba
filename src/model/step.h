#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/node.h"
#include "model/resources.h"
#include "model/task_end.h"

// A step is a set of programs that is started inside a running job, on a part of what the job holds.
namespace muster {

struct StepRequest {
  std::string name;
  std::optional<int> tasks;  // If absent, `tasks_per_node` or one on each of its nodes.
  std::optional<int> nodes;  // If absent, as many as have room.
  std::optional<int> tasks_per_node;
  MilliCpus cpus_per_task = kOneCpu;
  bool exact = false;       // It takes only its tasks' CPUs, and not all that the job has on its nodes.
  bool overcommit = false;  // Its tasks may outnumber the CPUs.
  bool overlap = false;     // It waits for no other step, and none waits for it.
  // Without either, its memory is not counted.
  std::optional<Bytes> memory;  // For each node.
  std::optional<Bytes> memory_per_task;
  // Without any, all that the job has on its nodes.
  std::optional<Gpus> gpus;
  std::optional<Gpus> gpus_per_node;
  std::optional<Gpus> gpus_per_task;
  HostList on_nodes;  // It has these, and others only if `nodes` is more.
  HostList exclude_nodes;
  std::string key;    // A repeated request with the same key gives the same step.
  bool wait = false;  // For other steps to end, instead of being refused.
};

// What a step has of one rank of its job.
struct StepPart {
  int rank = 0;
  int tasks = 0;
  MilliCpus cpus;
  Bytes memory;
  GpuSet gpus;
};

struct Step {
  int number = 0;  // From 0 in each attempt.
  std::string name;
  std::string key;
  Instant start;
  bool overlap = false;
  bool cancelled = false;
  std::vector<StepPart> parts;  // In rank order.
  std::optional<TaskEnd> end;
};

// A job's record has only the steps that are live. The rest are history, of which a job may have much.
struct EndedStep {
  JobId job{};
  int attempt = 0;
  Step step;
};

}  // namespace muster
