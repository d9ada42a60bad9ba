#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "model/array.h"
#include "model/container.h"
#include "model/dependency.h"
#include "model/environment.h"
#include "model/error.h"
#include "model/ids.h"
#include "model/placing.h"
#include "model/resources.h"
#include "model/staging.h"
#include "model/time.h"

namespace muster {

// By Linux's numbers. `format` knows the names.
enum class Signal : std::uint8_t { kInterrupt = 2, kKill = 9, kTerminate = 15 };

enum class OutputStream : std::uint8_t { kStdout, kStderr };

enum class Umask : std::uint16_t {};

// Soft limits of its processes. The others are the node's, since a login node's would only get in the way.
struct Ulimits {
  static constexpr Bytes kUnlimited{INT64_MAX};
  std::optional<Bytes> stack;
  std::optional<Bytes> core;

  friend bool operator==(const Ulimits&, const Ulimits&) = default;
};

// Whom a signal is for.
enum class SignalTarget : std::uint8_t {
  kAll,
  kProgram,  // The first process of each task.
  kSteps,
};

// Which nodes of a job run its program. The others are held for its steps, until the job ends.
enum class RunsOn : std::uint8_t { kAll, kFirst, kNone };

// Whose variables a job gets, beside muster's own.
enum class Dialect : std::uint8_t { kTorchrun, kSlurm };

// What becomes of a job that has been silent or idle for too long.
enum class OnStall : std::uint8_t { kWarn, kRestart, kStop };

// What the end of a group's tasks means for the other groups.
enum class EndsJob : std::uint8_t {
  kOnFailure,
  kAlways,  // Also, once all of its tasks have completed, the others are stopped and the job completes.
  kNever,   // The job fails only if no other task runs or has completed.
};

// For the least of what a job may be deferred, as far as its deadline allows.
enum class Optimize : std::uint8_t { kNone, kCarbon, kCost };

// Named texts that programs keep with a job.
using Notes = std::map<std::string, std::string>;

// A program and its arguments, run without a shell.
struct Command {
  std::vector<std::string> words;

  friend bool operator==(const Command&, const Command&) = default;
};

// Tasks that are alike, one on each of `nodes` nodes. If they are pods that stack, that is only their number.
struct TaskGroup {
  std::string name;
  Command command;
  std::string script;                  // Instead of a command.
  std::vector<std::string> arguments;  // For the script.
  std::optional<int> nodes;            // Settled at submission if absent.
  std::optional<int> min_nodes;        // It can do with so few, each as large as with all.
  MilliGpus gpus;                      // For the whole group: whole ones, or a fraction of one.
  std::optional<Bytes> gpu_memory;     // Instead, that much of one GPU,
  std::string mig;                     // or one instance of this profile.
  std::vector<std::string> gpu_type;
  std::optional<MilliCpus> cpus;  // For each node; if absent, the share that goes with the GPUs.
  std::optional<Bytes> memory;    // Likewise.
  Quantities resources;           // For each node if nodes have them, else for the whole group.
  Placing placing;
  EndsJob ends_job = EndsJob::kOnFailure;
  PodRules pod_rules;

  [[nodiscard]] bool shares_a_gpu() const { return is_fraction(gpus) || gpu_memory || !mig.empty(); }
  friend bool operator==(const TaskGroup&, const TaskGroup&) = default;
};

// What has made a job, if not its owner directly.
struct PartOf {
  std::optional<JobId> pipeline;
  std::string service;
  int revision = 0;  // Of that service.

  [[nodiscard]] bool empty() const { return !pipeline && service.empty(); }
  friend bool operator==(const PartOf&, const PartOf&) = default;
};

// What a user asks for. Immutable once accepted, and shared by the elements of an array.
struct JobSpec {
  std::string name;
  std::string queue;
  int priority = 0;
  std::string node_set;
  std::vector<TaskGroup> groups;
  RunsOn runs_on = RunsOn::kAll;
  bool share_nodes = false;  // Tasks of different groups may be on one node.
  Pods pods;
  PartOf part_of;
  std::optional<int> node_step;  // An elastic job has `min_nodes` and a multiple of this.
  std::optional<Duration> resize_cooldown;
  std::optional<int> ports;            // That it is given on its first node.
  std::optional<Duration> within_for;  // After this wait, its groups do without `within`.

  std::string project;
  std::string comment;
  Notes notes;
  std::optional<JobId> near;
  std::optional<JobId> apart_from;
  std::string affinity_level;  // For those two. If empty, the node.

  std::string directory;
  SharedEnvironment env;
  std::map<std::string, std::string> secrets;  // The name of the secret that each of these variables gets.
  std::vector<std::string> secret_files;
  Container container;
  Staging staging;
  Dialect dialect = Dialect::kTorchrun;
  std::optional<Umask> umask;
  std::optional<Ulimits> ulimit;
  std::string output;  // A path pattern; if empty, the node keeps the output.
  std::string error;
  std::string input;
  bool split_stderr = false;
  bool truncate_output = false;

  std::optional<Duration> time;
  Signal stop_signal = Signal::kTerminate;
  std::optional<Duration> grace;      // Settled at submission if absent.
  std::optional<Signal> warn_signal;  // Sent `warn_before` the time limit.
  Duration warn_before = 1min;
  SignalTarget warn_target = SignalTarget::kAll;
  std::optional<Instant> begin;
  std::optional<Duration> max_wait;
  std::optional<Duration> deadline;  // From its submission to its end.
  Optimize optimize = Optimize::kNone;
  bool spot = false;
  std::optional<bool> preemptible;  // Unless it says no.
  std::optional<Duration> checkpoint;
  std::optional<Signal> checkpoint_signal;  // Comes before the stop signal, if the stop is planned.
  std::string checkpoint_dir;
  std::optional<Duration> max_silence;
  std::optional<Duration> max_idle;
  std::optional<OnStall> on_stall;
  bool interactive = false;
  bool run_once = false;
  int retries = 0;
  Duration retry_delay = 10s;

  std::vector<JobRef> after;
  std::vector<Dependency> depends;
  bool depends_on_any = false;
  bool keep_if_unmet = false;
  std::optional<ArraySpec> array;
  bool hold = false;

  [[nodiscard]] bool is_of_pods() const { return !pods.empty(); }
  [[nodiscard]] bool is_elastic() const { return groups.size() == 1 && groups[0].min_nodes; }
  // Both require: it is elastic.
  [[nodiscard]] int resize_step() const { return node_step.value_or(groups[0].placing.segment.value_or(1)); }
  [[nodiscard]] int size_at_most(int nodes) const {
    return nodes < groups[0].min_nodes ? 0 : nodes - ((nodes - *groups[0].min_nodes) % resize_step());
  }
  [[nodiscard]] MilliGpus total_gpus() const;
  [[nodiscard]] int total_nodes() const;
  [[nodiscard]] Duration stop_grace() const { return grace.value_or(30s); }
  [[nodiscard]] bool is_preemptible() const { return preemptible.value_or(true); }
  [[nodiscard]] OnStall stall_action() const {
    return on_stall.value_or(checkpoint ? OnStall::kRestart : OnStall::kStop);
  }
  // It can be stopped at any time and lose nothing.
  [[nodiscard]] bool is_resumable() const { return checkpoint && is_preemptible() && may_run_again(); }
  [[nodiscard]] bool may_run_again() const { return !interactive && !run_once && runs_on != RunsOn::kNone; }
  [[nodiscard]] bool has_program_on(int rank) const {
    return runs_on == RunsOn::kAll || (runs_on == RunsOn::kFirst && rank == 0);
  }
  // With those of `after`.
  [[nodiscard]] std::vector<Dependency> all_dependencies() const;
  [[nodiscard]] std::set<std::string> secret_names() const;
  [[nodiscard]] bool has_own_stderr() const { return split_stderr || !error.empty(); }
  friend bool operator==(const JobSpec&, const JobSpec&) = default;
};

// What may be changed while a job waits; its name, comment and time also while it runs. It is also the form
// of advice.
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
  std::optional<std::string> project;
  std::optional<std::string> comment;
  std::optional<bool> no_time_limit;
  std::optional<Instant> begin;
  std::optional<std::vector<Dependency>> depends;  // Instead of all that it had.
  std::optional<bool> depends_on_any;
  std::optional<bool> run_once;
  std::optional<std::int64_t> most_running;  // Of an array; 0 for any number.
  std::optional<HostList> on_nodes;
  std::optional<HostList> exclude_nodes;
  std::optional<std::string> output;
  std::optional<std::string> error;
  std::optional<Notes> notes;  // Instead of all that it had.
  std::optional<Duration> deadline;
  std::optional<Optimize> optimize;
  std::optional<bool> spot;

  [[nodiscard]] bool changes_size() const {
    return gpus || gpu_type || nodes || cpus || memory || within || mix_gpu_types || on_nodes;
  }
  [[nodiscard]] bool needs_a_waiting_job() const {
    return changes_size() || queue || node_set || priority || checkpoint || preemptible || begin || depends ||
           exclude_nodes || output || error || deadline || optimize || spot;
  }
};

[[nodiscard]] Result<JobSpec> changed(JobSpec spec, const JobChange& change);

// Checks what can be checked without knowing the cluster. A job that is only simulated may need no memory.
[[nodiscard]] Result<> validate(const JobSpec& spec, bool is_simulated = false);
[[nodiscard]] Result<> validate_dependencies(const JobSpec& spec);
// Again once its number of nodes is settled.
[[nodiscard]] Result<> validate_elasticity(const JobSpec& spec);
// Once its time limit is settled.
[[nodiscard]] Result<> validate_deadline(const JobSpec& spec);
[[nodiscard]] Result<> validate(const Environment& env);

}  // namespace muster
