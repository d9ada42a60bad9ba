#pragma once

#include <functional>
#include <vector>

#include "format/api_jobs.h"
#include "model/stranded.h"
#include "sim/scenario.h"

namespace muster::sim {

// Is told, now and then, how many jobs have ended of how many. Returns whether to go on.
using Progress = std::function<bool(std::size_t ended, std::size_t all)>;

struct Schedule {
  std::vector<api::Job> jobs;      // One for each of the scenario's, in its order.
  std::vector<Duration> runtimes;  // Likewise.
  Instant end;
  Stranded stranded;         // On average, from the first submission on.
  Stranded stranded_at_end;  // `until`, or when the last thing happened.
};

// Ids follow the order of submission, and those of one instant the order of the list.
[[nodiscard]] Result<Schedule> simulate(const Scenario& scenario, const Progress& progress = {});

}  // namespace muster::sim
