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
  bool admin = false;  // Their role lets them do this to what is not their own.
};

// Whether the actor may change the job, which the refusal calls `ref`.
[[nodiscard]] Result<> check_owner(const Job& job, const JobRef& ref, const Actor& actor);

// How those jobs ended that a spec names and that the cluster no longer holds.
using History = std::map<JobRef, JobState>;

struct Submission {
  JobSpec spec;
  User owner;
  History history;
  bool is_simulated = false;
};

// Overrides the job's own way of being stopped.
struct CancelOptions {
  std::optional<Signal> signal;
  std::optional<Duration> grace;
  std::optional<Uid> by;
};

struct RebootOrder {
  std::vector<std::string> nodes;
  int at_once = 1;
  std::string reason;
};

struct StepRef {
  int step = 0;
  std::optional<int> attempt;  // If absent, the latest.
};

struct TaskStatus {
  TaskId task;
  std::optional<TaskEnd> end;
};

struct StartTask {};
struct StopTask {
  Signal signal = Signal::kTerminate;
  Duration grace{};
  bool saves_first = false;
};
struct ForgetTask {};  // Its end is on record, so the node need not keep it.

// Unlike the others, it is lost if the node is away.
struct SignalOrder {
  Signal signal = Signal::kTerminate;
  SignalTarget target = SignalTarget::kAll;
  std::optional<int> step;        // Only that step,
  std::optional<Duration> grace;  // which is then killed after this.
};
struct RetimeTask {};  // Its time limit has changed, or it was suspended or resumed.

// An order for a node. It may leave only after the changes taken with it are durable.
struct Effect {
  using Order = std::variant<StartTask, StopTask, ForgetTask, SignalOrder, RetimeTask>;

  std::string node;
  TaskId task;
  Order order;
};

struct Output {
  Changes changes;
  std::vector<Effect> effects;
};

}  // namespace muster::control
