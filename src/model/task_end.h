#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "model/job_spec.h"

namespace muster {

// Why a task is over.
enum class Ending : std::uint8_t {
  kExited,    // By itself, with an exit code or a signal.
  kStopped,   // After it was told to stop.
  kTimedOut,  // Its node enforced the time limit.
  kOutOfMemory,
  kNotStarted,    // The job's fault, such as a missing program.
  kUnsupervised,  // Its supervisor was killed, so it was too, and its status is unknown.
  kNodeFault,     // The node could not run it, and is unfit for other tasks too.
  kLost,          // The node restarted or fell silent.
  kOverGpuShare,  // It took more of a shared GPU's memory than was its own.
  kMigRefused,    // The node could not partition its GPU, but is fit for other tasks.
  kGpuFault,
  kCheckFailed,  // One of the site's, before the task could start.
  kUnprepared,   // Its image, a secret or its data could not be had, or sent. That says nothing about its
                 // node.
  kReplaced,     // A pod has gone, and its gang is whole without it.
};

// Such an end costs the job no retry.
[[nodiscard]] constexpr bool is_hardwares_fault(Ending cause) {
  return cause == Ending::kNodeFault || cause == Ending::kLost || cause == Ending::kMigRefused ||
         cause == Ending::kGpuFault || cause == Ending::kCheckFailed;
}

struct TaskEnd {
  Ending cause = Ending::kExited;
  Instant at;
  std::optional<int> exit_code;
  std::optional<Signal> signal;
  std::string message;
  std::optional<Bytes> peak_memory;
  std::int64_t cpu_ms = 0;  // No Duration: over many cores, it can pass the limit on those.
  std::optional<int> gpu;   // On which something went wrong, whoever is to blame,
  std::optional<int> xid;   // and the driver's number for that.

  [[nodiscard]] bool succeeded() const { return cause == Ending::kExited && exit_code == 0; }
};

}  // namespace muster
