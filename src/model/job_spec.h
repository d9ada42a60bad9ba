#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/array.h"
#include "model/error.h"
#include "model/ids.h"
#include "model/placing.h"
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
  MilliGpus gpus;                      // For the whole group: whole ones, or a fraction of one.
  std::optional<Bytes> gpu_memory;     // Instead, that much of one GPU,
  std::string mig;                     // or one instance of this profile.
  std::vector<std::string> gpu_type;
  std::optional<MilliCpus> cpus;  // For each node; if absent, the share that goes with the GPUs.
  std::optional<Bytes> memory;    // Likewise.
  Quantities resources;           // For each node if nodes have them, else for the whole group.
  Placing placing;

  [[nodiscard]] bool shares_a_gpu() const { return is_fraction(gpus) || gpu_memory || !mig.empty(); }
};

// What a user asks for. Immutable once accepted, and shared by the elements of an array.
struct JobSpec {
  std::string name;
  std::string queue;
  int priority = 0;
  std::string node_set;
  std::vector<TaskGroup> groups;
  std::optional<JobId> near;
  std::optional<JobId> apart_from;
  std::string affinity_level;  // For those two. If empty, the node.

  std::string directory;
  Environment env;
  std::optional<Umask> umask;
  std::string output;  // A path pattern; if empty, the node keeps the output.
  std::string error;
  bool split_stderr = false;

  std::optional<Duration> time;
  Signal stop_signal = Signal::kTerminate;
  std::optional<Duration> grace;  // Settled at submission if absent.
  std::optional<Duration> max_wait;
  std::optional<bool> preemptible;  // Unless it says no.
  std::optional<Duration> checkpoint;
  bool interactive = false;
  int retries = 0;
  Duration retry_delay = 10s;

  std::vector<JobRef> after;
  std::optional<ArraySpec> array;
  bool hold = false;

  [[nodiscard]] Duration stop_grace() const { return grace.value_or(30s); }
  [[nodiscard]] bool is_preemptible() const { return preemptible.value_or(true); }
  // It can be stopped at any time and lose nothing.
  [[nodiscard]] bool is_resumable() const { return checkpoint && is_preemptible() && !interactive; }
  [[nodiscard]] bool has_own_stderr() const { return split_stderr || !error.empty(); }
};

// What may be changed while a job waits. It is also the form of advice.
struct JobChange {
  std::optional<std::string> name;
  std::optional<std::string> queue;
  std::optional<std::string> node_set;
  std::optional<int> priority;
  std::optional<MilliGpus> gpus;
  std::optional<std::vector<std::string>> gpu_type;
  std::optional<int> nodes;
  std::optional<MilliCpus> cpus;
  std::optional<Bytes> memory;
  std::optional<std::string> within;
  std::optional<bool> mix_gpu_types;
  std::optional<Duration> time;
  std::optional<Duration> checkpoint;
  std::optional<bool> preemptible;
};

[[nodiscard]] Result<JobSpec> changed(JobSpec spec, const JobChange& change);

// Checks what can be checked without knowing the cluster. A job that is only simulated may need no memory.
[[nodiscard]] Result<> validate(const JobSpec& spec, bool is_simulated = false);
[[nodiscard]] Result<> validate(const Environment& env);

}  // namespace muster
