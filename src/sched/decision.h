#pragma once

#include <optional>
#include <variant>
#include <vector>

#include "model/job.h"

namespace muster::sched {

struct Start {
  JobId job{};
  std::vector<Task> tasks;
  std::vector<Extent> extent;
  std::vector<JobId> fills;
  std::optional<Instant> leave_by;
};

struct Victim {
  JobId job{};
  Displacement why;
};

// The room is kept for the claimant until they are gone.
struct Evict {
  std::vector<Victim> victims;
};

// The inputs of a job, or of its whole array, are to be fetched to these nodes.
struct Stage {
  JobId submission{};
  std::vector<std::string> nodes;
};

enum class FetchResult : std::uint8_t { kDone, kFailed, kInterrupted };

// Of the inputs of one job or array.
struct Whereabouts {
  std::vector<std::string> done;
  std::vector<std::string> under_way;
};

using Decision = std::variant<std::monostate, Start, Evict, Stage>;

}  // namespace muster::sched
