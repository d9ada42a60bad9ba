#pragma once

#include "client/client.h"
#include "client/step_streams.h"
#include "format/api_steps.h"

namespace muster::client {

enum class TaskOrder : std::uint8_t {
  kBlock,   // Each node's tasks have consecutive numbers.
  kCyclic,  // The numbers are dealt out to the nodes in turn.
};

// What a step is to run.
struct StepPlan {
  protocol::RunStep common;                                  // Without programs.
  std::vector<std::vector<protocol::StepProgram>> programs;  // For each of its parts.
  std::vector<Environment> node_variables;                   // Likewise, if any. All have the same names.
};

// The programs have their numbers, all GPUs of their part, and our input; the rest is the caller's to fill
// in. `block` tasks are dealt out at a time.
[[nodiscard]] StepPlan plan_for(const api::StartedStep& step, TaskOrder order, int block = 1);
// Leaves `gpus_each` of a part's GPUs to each `tasks_each` of its tasks.
void divide_gpus(StepPlan& plan, std::int64_t gpus_each, std::int64_t tasks_each = 1);
void serve_pmix(StepPlan& plan, const api::StartedStep& step);

struct StepConduct {
  int input = 0;
  OutputStyle output;
  bool terminal = false;
  bool kill_on_failure = false;             // Of any task.
  std::optional<Duration> after_first_end;  // The other tasks are killed that much later.
  std::optional<Duration> time;
  std::function<void(int task, const std::string& node, const TaskEnd& end)> on_failure;
  std::function<void(const std::string&)> on_news;
};

// Runs a step in the foreground: its streams are ours, and our signals are its. Returns the end of the task
// that has the highest status, which end_step is then to be told.
[[nodiscard]] TaskEnd run_step(Client& client, const api::StartedStep& step, StepPlan plan,
                               const StepConduct& conduct);

// As a shell gives it.
[[nodiscard]] int exit_status_of(const TaskEnd& end);

}  // namespace muster::client
