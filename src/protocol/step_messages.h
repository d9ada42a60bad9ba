#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/task_end.h"

// What the user of a step and its runner on one node say to each other. The server and the agent only carry
// it.
namespace muster::protocol {

inline constexpr std::string_view kStepUpgrade = "muster-step/1";

// One task of a step.
struct StepProgram {
  int task = 0;
  Command command;        // If it differs from the step's.
  Environment env;        // On top of the step's.
  std::vector<int> gpus;  // Positions among those that the job has on the node.
  std::string output;     // A file on the node. If empty, the stream is sent.
  std::string error;
  std::string input;
  bool takes_input = false;  // From the user.
  bool merge_error = false;  // With the output's file.
};

struct TerminalSize {
  int rows = 0;
  int columns = 0;
};

// A node of a step, for PMIx.
struct StepPeer {
  std::string node;
  std::vector<int> tasks;
};

// The user's first message.
struct RunStep {
  Command command;
  Environment env;
  bool in_job_env = false;  // `env` is on top of the job's own.
  std::string directory;    // If empty, the job's.
  std::optional<Umask> umask;
  std::optional<Ulimits> ulimit;
  bool truncate_output = false;
  std::optional<TerminalSize> terminal;  // For task 0.
  std::vector<StepProgram> programs;
  std::vector<StepPeer> pmix;  // All nodes of the step, if it is to be served PMIx.
  Container container;         // Without an image, the job's.
};

// The next is sent when every runner has answered with InputTaken. No bytes end the input.
struct StepInput {
  std::string bytes;
};
struct InputTaken {};

struct StepSignal {
  Signal signal = Signal::kTerminate;
};

struct StepOutput {
  int task = 0;
  OutputStream stream = OutputStream::kStdout;
  std::string bytes;
};

struct ProgramEnded {
  int task = 0;
  TaskEnd end;
};

// From a runner, what its tasks bring to a barrier. From the user, once all have: the whole of it.
struct Fence {
  std::string bytes;
};

// A task has asked for all to be killed, as MPI_Abort does.
struct StepAbort {
  int status = 1;
};

// The runner's last message: nothing of the step is left on its node.
struct StepOver {};

// How many messages other than these have arrived, over all connections.
struct StepAck {
  std::int64_t count = 0;
};

}  // namespace muster::protocol
