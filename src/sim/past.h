#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "model/job.h"

// A cluster's own history, as planning needs it.
namespace muster::sim {

struct Period {
  Instant since;
  Instant until;

  [[nodiscard]] Duration length() const { return until - since; }
  [[nodiscard]] bool contains(Instant time) const { return since <= time && time < until; }
  // How much of that span is inside. One without an end goes on for ever.
  [[nodiscard]] Duration overlap(Instant start, std::optional<Instant> end) const {
    return std::max<Duration>(std::min(end.value_or(until), until) - std::max(start, since), 0s);
  }
};

struct PastJob {
  struct Run {
    Instant start;
    std::optional<Instant> end;
    MilliGpus gpus;
  };

  JobPtr whole;  // If it was asked for.
  JobId id{};
  Instant ready;              // From then on, it waited for nothing but room or quota.
  bool is_wait_known = true;  // If not, as after a hold, `ready` is its start.
  std::vector<Run> runs;
  std::optional<Instant> end;
  MilliGpus gpus;          // That it asked for.
  std::int64_t count = 1;  // An array stands for its elements that have never been made.
};

// Takes jobs in any order, and works out when each was ready.
class PastBuilder {
 public:
  PastBuilder(Period period, bool keeps_whole_jobs) : period_(period), keeps_whole_jobs_(keeps_whole_jobs) {}

  // One that does not count may still be waited for by those that do.
  void add(const JobPtr& job, bool counts);
  [[nodiscard]] std::size_t size() const { return milestones_.size(); }
  // Those that were ready or running at some time in the period, by id.
  [[nodiscard]] std::vector<PastJob> finish() &&;

 private:
  struct Milestones {
    std::optional<Instant> start;
    std::optional<Instant> end;
  };

  // Instant::max() if it has not been.
  [[nodiscard]] Instant when_met(const Dependency& dependency) const;

  Period period_;
  bool keeps_whole_jobs_;
  std::vector<PastJob> jobs_;
  std::map<JobRef, Milestones> milestones_;
  std::map<JobId, std::vector<Dependency>> dependencies_;
};

}  // namespace muster::sim
