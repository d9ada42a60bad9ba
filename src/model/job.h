#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "model/boxed.h"
#include "model/ids.h"
#include "model/job_spec.h"
#include "model/own_words.h"
#include "model/resources.h"
#include "model/step.h"
#include "model/task_end.h"
#include "model/time.h"

namespace muster {

enum class JobState : std::uint8_t {
  kPending,
  kRunning,
  kCompleted,
  kFailed,
  kTimeout,
  kCancelled,
  kRejected,  // Only in a simulation: a live cluster refuses such a job.
};

[[nodiscard]] constexpr bool is_final(JobState state) {
  return state != JobState::kPending && state != JobState::kRunning;
}

enum class Outcome : std::uint8_t {
  kCompleted,
  kFailed,
  kTimeout,
  kCancelled,
  kNodeFailed,
  kPreempted,
  kMoved,
  kRequeued,
  kResized,
};

// It was stopped by the scheduler, and is to go on.
[[nodiscard]] constexpr bool is_displacement(std::optional<Outcome> outcome) {
  return outcome == Outcome::kPreempted || outcome == Outcome::kMoved || outcome == Outcome::kResized;
}

// One rank of an attempt, with what it holds on its node until the whole attempt ends.
struct Task {
  std::string node;
  int group = 0;
  GpuSet gpus;
  std::optional<GpuShare> share;  // Of its one GPU, unless it has them whole.
  std::optional<int> mig_start;
  std::string gpu_type;  // Empty without GPUs.
  std::string pool;      // If its node is rented.
  MilliCpus cpus;
  Bytes memory;
  std::optional<TaskEnd> end;
  bool is_freed = false;  // A pod gives its room back at its own end, since Kubernetes does.

  // Its GPUs only if it has them whole.
  [[nodiscard]] Resources resources() const {
    return {.gpus = share ? Gpus{0} : gpus.size(), .cpus = cpus, .memory = memory};
  }
  [[nodiscard]] MilliGpus gpu_amount() const { return share ? as_milli(*share) : as_milli(gpus.size()); }
  [[nodiscard]] int mig_slices() const {
    return mig_start && share ? static_cast<int>(share->count * kMigSlices / kWholeGpu.count) : 0;
  }
};

// How many domains of one level a gang is in.
struct Extent {
  std::string level;
  int domains = 0;
  int fewest = 0;  // That could hold it, were they all the largest and empty.
};

// By which right an attempt was stopped for another job.
enum class Claim : std::uint8_t {
  kFilling,
  kPriority,
  kReclaim,
  kRebalance,
  kTimeSharing,
  kBooking,
  kMove,
  kHealth,
  kGrowth,
  kSpot,  // By no job: its node is being taken back.
};

struct Displacement {
  Claim claim = Claim::kPriority;
  std::optional<JobId> by;
  std::string text;
  std::optional<int> nodes;  // That are kept for it, if it only changes its size.
};

// The order to end an attempt, kept so that it can be repeated to an agent that missed it.
struct Stop {
  Outcome outcome = Outcome::kCancelled;
  Signal signal = Signal::kTerminate;
  Duration grace{};
  bool saves_first = false;  // The job's checkpoint_signal comes ahead of that one.
};

// All ranks have written nothing, or left their GPUs idle, for half of the job's limit on that or more.
struct Stall {
  enum class Kind : std::uint8_t { kSilent, kIdle };

  Kind kind = Kind::kSilent;
  Instant since;
  bool stopped = false;  // For reaching the limit.

  // "it has written nothing for 5m".
  [[nodiscard]] std::string text(Instant now) const;
};

struct Attempt {
  Instant start;
  std::optional<Instant> end;
  std::optional<Outcome> outcome;
  std::optional<Stop> stop;
  std::optional<Instant> halted;  // When its work ended, if that was cut short.
  std::optional<Stall> stall;
  std::optional<int> failed_rank;  // The first to fail.
  std::optional<int> last_word;    // The rank whose success has stopped the others.
  Boxed<Displacement> displaced;
  std::vector<JobId> fills;         // It runs in room that is held for these jobs.
  std::optional<Instant> leave_by;  // It runs in room that is booked from then.
  std::optional<Instant> saved;     // When it last said that it had.
  // Who pays, as at its start: its queue's path, and its project. Without a path, its job's count.
  std::string queue_path;
  std::string project;
  std::string master_address;
  int master_port = 0;
  std::vector<int> ports;      // Likewise at that address.
  std::vector<Task> tasks;     // In rank order.
  std::vector<Extent> extent;  // The widest level first. Only for a gang.
  std::vector<Step> steps;     // Those that are live.
  int steps_started = 0;
  Boxed<TaskEnd> result;             // Of a job without a program, as its user gave it.
  std::optional<Instant> suspended;  // Since then.
  Duration suspended_for{};          // Before that.
  bool retimed = false;              // Its nodes were told another limit at its start.
  bool is_shielded = false;          // A disruption budget forbids evicting it for now.

  [[nodiscard]] bool was_stopped_for_stalling() const { return stall && stall->stopped; }
  // The task whose status stands for the attempt: the one that failed first or ended the job, else rank 0.
  [[nodiscard]] int deciding_rank() const { return failed_rank.value_or(last_word.value_or(0)); }
  [[nodiscard]] const Task& deciding_task() const { return tasks[deciding_rank()]; }
};

struct Hold {
  std::string by;
  bool by_admin = false;  // Then the owner can't release it.
};

// An array is one record until its elements are due. They are jobs of their own, with the ids after its.
struct ArrayProgress {
  std::int64_t next_position = 0;     // All before it have been made.
  std::set<std::int64_t> made_early;  // Later positions that a command named.
  std::optional<Instant> first_start;
  std::int64_t running = 0;
  std::int64_t completed = 0;
  std::int64_t failed = 0;
  std::int64_t cancelled = 0;

  [[nodiscard]] std::int64_t ended() const { return completed + failed + cancelled; }
  [[nodiscard]] bool has_made(std::int64_t position) const {
    return position < next_position || made_early.contains(position);
  }
};

struct ArrayElement {
  JobId array{};
  std::int64_t index = 0;
};

// What became of a job's `optimize`. The figures are means over its time limit, in g/kWh or money a kWh.
struct Deferral {
  Instant until;
  double at_once = 0;  // Had it not been deferred.
  double then = 0;
  bool is_over = false;
};

// A server holds a million of these, so each byte here is a megabyte.
struct Job {
  JobId id{};
  std::shared_ptr<const JobSpec> spec;  // But for `words`. Ask the job for its name and its program.
  OwnWords words;
  User owner;
  JobState state = JobState::kPending;
  bool cancelling = false;
  int failures = 0;  // Its own, which `retries` counts.
  Instant submit;
  std::optional<Instant> end;
  std::vector<Attempt> attempts;
  Boxed<std::string> message;  // Why it ended, or is about to, unless it completed.

  Boxed<Hold> hold;
  Boxed<Instant> released;  // From its last hold.
  SharedList<Awaited> waiting_for;
  Boxed<std::string> unmet;  // Why its dependencies never can be met, if it waits all the same.
  Boxed<Instant> not_before;
  Boxed<Instant> retry_at;
  Boxed<Deferral> deferral;
  Boxed<Duration> expected_left;  // As it was guessed on joining the line, where that sets its place.
  std::optional<Uid> cancelled_by;

  Boxed<ArrayProgress> array;
  Boxed<ArrayElement> element;

  [[nodiscard]] std::string_view name() const { return words.empty() ? spec->name : words.name(); }
  // Copies, as they were asked for.
  [[nodiscard]] JobSpec whole_spec() const;
  [[nodiscard]] TaskGroup whole_group(int group) const;
  void respecify(std::shared_ptr<const JobSpec> whole) {
    spec = std::move(whole);
    words = {};
  }

  [[nodiscard]] bool ended() const { return is_final(state); }
  [[nodiscard]] std::string why_ended() const { return message.value_or(""); }

  // The id under which its spec was submitted. NOLINTNEXTLINE(*NullDereference): it is tested first.
  [[nodiscard]] JobId submission() const { return element ? element->array : id; }
  [[nodiscard]] JobRef ref() const;

  // How long its ended attempts have run, and how much of that is not lost.
  [[nodiscard]] Duration time_run() const;
  [[nodiscard]] Duration work_kept() const { return spec->checkpoint ? time_run() : Duration{}; }
  // It has yet to be let into the line, for its `optimize`. An array is deferred as one.
  [[nodiscard]] bool is_deferred() const {
    return spec->optimize != Optimize::kNone && !element && !(deferral && deferral->is_over);
  }
  // The attempt that holds resources now, if any.
  [[nodiscard]] const Attempt* live_attempt() const;
  // When its latest attempt reaches the time limit; never while it is suspended. Requires: it has one.
  [[nodiscard]] std::optional<Instant> limit_at() const;
  [[nodiscard]] const Task* find_task(const TaskId& task) const;
};

using JobPtr = std::shared_ptr<const Job>;

// Requires: `array` is an array, and `position` inside it.
[[nodiscard]] JobId element_id(const Job& array, std::int64_t position);

// The element at `position` as it is before anything has happened to it. Requires: as element_id.
[[nodiscard]] Job fresh_element(const Job& array, std::int64_t position);

// Where `index` is in the array, or an error that says why it is not.
[[nodiscard]] Result<std::int64_t> element_position(const Job& array, std::int64_t index);

enum class ReasonCode : std::uint8_t {
  kResources,
  kPriority,
  kQuota,
  kDependency,
  kUnavailable,
  kHeld,
  kBackoff,
  kDeferred,
  kRejected,
  kTopology,
};

// Tells apart some reasons of one code.
enum class ReasonDetail : std::uint8_t { kNone, kByAdmin, kNeverMet, kArrayLimit, kBudget, kInputs, kPool };

// Why a job waits.
struct Reason {
  ReasonCode code = ReasonCode::kResources;
  std::string text;
  std::vector<JobId> jobs;  // Some of those that are in its way.
  ReasonDetail detail = ReasonDetail::kNone;
};

// A change with which a job would start sooner.
struct Advice {
  JobChange change;
  Instant start;
};

}  // namespace muster
