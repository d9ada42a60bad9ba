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

using Decision = std::variant<std::monostate, Start, Evict>;

}  // namespace muster::sched
