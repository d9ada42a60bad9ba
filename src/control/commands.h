#pragma once

#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "model/changes.h"
#include "model/job.h"
#include "model/node.h"

// What goes into the cluster's state machine, and what comes out.
namespace muster::control {

// Who gives a command.
struct Actor {
  User user;
  bool admin = false;
};

// Whether the actor may change the job, which the refusal calls `ref`.
[[nodiscard]] Result<> check_owner(const Job& job, const JobRef& ref, const Actor& actor);

struct Submission {
  JobSpec spec;
  User owner;
  // How those of `spec.after` ended that the cluster no longer holds.
  std::map<JobRef, JobState> history;
  bool is_simulated = false;
};

// Overrides the job's own way of being stopped.
struct CancelOptions {
  std::optional<Signal> signal;
  std::optional<Duration> grace;
};

struct TaskStatus {
  TaskId task;
  std::optional<TaskEnd> end;
};

struct StartTask {};
struct StopTask {
  Signal signal = Signal::kTerminate;
  Duration grace{};
};
struct ForgetTask {};  // Its end is on record, so the node need not keep it.

// An order for a node. It may leave only after the changes taken with it are durable.
struct Effect {
  std::string node;
  TaskId task;
  std::variant<StartTask, StopTask, ForgetTask> order;
};

struct Output {
  Changes changes;
  std::vector<Effect> effects;
};

}  // namespace muster::control
