#pragma once

#include <optional>
#include <string>

#include "model/pipeline.h"
#include "model/sponsor.h"

namespace muster {

// What becomes of a run that is due while the last one goes on.
enum class Overlap : std::uint8_t {
  kSkip,
  kQueue,    // It follows that one. Only one run waits.
  kReplace,  // Likewise, and that one is cancelled.
  kAllow,
};

// What becomes of the runs that were due while no server was there.
enum class Missed : std::uint8_t { kRunOnce, kSkip };

struct Timing {
  std::string cron;
  std::string time_zone = "UTC";
  Overlap overlap = Overlap::kSkip;
  Missed missed = Missed::kRunOnce;
};

// Submits a pipeline again and again. It has that one's name.
struct CronSchedule {
  Sponsor owner;
  Timing timing;
  PipelineSpec pipeline;
  std::optional<Instant> next;  // Nothing while it is paused.
  std::optional<Instant> owed;  // The run that waits for the last to end.
  std::optional<JobId> last_run;
  std::string remark;  // If its last turn came to nothing, why.

  [[nodiscard]] const std::string& name() const { return pipeline.name; }
};

}  // namespace muster
