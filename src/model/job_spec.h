#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/array.h"
#include "model/error.h"
#include "model/ids.h"
#include "model/resources.h"
#include "model/time.h"

namespace muster {

using Environment = std::map<std::string, std::string>;

// By Linux's numbers. `format` knows the names.
enum class Signal : std::uint8_t { kInterrupt = 2, kKill = 9, kTerminate = 15 };

enum class OutputStream : std::uint8_t { kStdout, kStderr };

enum class Umask : std::uint16_t {};

// A program and its arguments, run without a shell.
struct Command {
  std::vector<std::string> words;
};

// Tasks that are alike, one on each of `nodes` nodes.
struct TaskGroup {
  std::string name;
  Command command;
  std::string script;                  // Instead of a command.
  std::vector<std::string> arguments;  // For the script.
  std::optional<int> nodes;            // Settled at submission if absent.
  Gpus gpus;                           // For the whole group.
  std::vector<std::string> gpu_type;
  std::optional<MilliCpus> cpus;  // For each node; if absent, the share that goes with the GPUs.
  std::optional<Bytes> memory;    // Likewise.
};

// What a user asks for. Immutable once accepted, and shared by the elements of an array.
struct JobSpec {
  std::string name;
  std::string queue;
  std::vector<TaskGroup> groups;

  std::string directory;
  Environment env;
  std::optional<Umask> umask;
  std::string output;  // A path pattern; if empty, the node keeps the output.
  std::string error;
  bool split_stderr = false;

  std::optional<Duration> time;
  Signal stop_signal = Signal::kTerminate;
  Duration grace = 30s;
  int retries = 0;
  Duration retry_delay = 10s;

  std::vector<JobRef> after;
  std::optional<ArraySpec> array;
  bool hold = false;

  [[nodiscard]] bool has_own_stderr() const { return split_stderr || !error.empty(); }
};

// Checks what can be checked without knowing the cluster.
[[nodiscard]] Result<> validate(const JobSpec& spec);
[[nodiscard]] Result<> validate(const Environment& env);

}  // namespace muster
