#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/ids.h"
#include "model/resources.h"
#include "model/time.h"

namespace muster {

// What a queue, or a user in it, has held on average, with older use counting for less.
struct PastUsage {
  std::string queue;
  std::string user;  // Empty for the queue as a whole.
  Instant as_of;
  std::int64_t micro_gpus = 0;
  std::int64_t micro_cpus = 0;
  std::int64_t bytes = 0;
};

// A job that has finished, reduced to what tells it from its owner's others.
struct PastRun {
  std::int64_t name = 0;  // A hash of it, without its digits.
  std::int64_t size = 0;
  std::int64_t limit_s = 0;
  std::int64_t ms = 0;
};

struct RunHistory {
  std::string user;
  std::vector<PastRun> runs;  // The oldest first.
};

// The tasks with GPUs that have come lately, with older ones counting for less.
struct JobMix {
  struct Size {
    MilliGpus gpus;
    std::vector<std::string> models;

    friend auto operator<=>(const Size&, const Size&) = default;
  };
  // Of CPUs or of memory: how many tasks said what they need, and the sum of that.
  struct Need {
    double tasks = 0;
    double sum = 0;
  };
  struct Count {
    double tasks = 0;
    Need cpus;
    Need memory;
  };

  std::int64_t jobs = 0;
  std::map<Size, Count> seen;
  std::map<Size, Count> frozen;  // As it was at the end of the last epoch. Placement goes by this.
};

// What the scheduler has gathered over time, and can't work out again from the live jobs.
struct Learned {
  std::vector<PastUsage> usage;
  std::vector<RunHistory> histories;
  JobMix mix;                          // Not stored: after a restart it begins again from the live jobs.
  std::optional<JobId> first_in_line;  // Its reservation has kept room idle.
  std::map<JobId, std::vector<std::string>> reserved;  // Nodes. Not stored, since they only break ties.
};

}  // namespace muster
