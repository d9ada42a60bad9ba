#pragma once

#include <map>
#include <optional>
#include <vector>

#include "model/changes.h"
#include "protocol/messages.h"

namespace muster::server {

// How often each rank of the job reports its activity. Nothing if it has no limit on that.
[[nodiscard]] std::optional<Duration> watch_interval(const JobSpec& spec);

// Puts the ranks' reports together, since in most gangs only one of them writes. They are as frequent as
// heartbeats, so the core hears only of a change of verdict.
class Stalls {
 public:
  // What the attempt's stall should be now. Requires: the task is of the job's live attempt. O(ranks) while
  // this rank is quiet.
  [[nodiscard]] std::optional<Stall> take(const Job& job, const protocol::Activity& activity, Instant now);
  void forget_ended(const Changes& changes);

 private:
  struct Report {
    Instant at;
    Duration silent_for{};
    std::optional<Duration> idle_for;
  };
  struct Gang {
    int attempt = 0;
    std::vector<Report> ranks;
  };

  std::map<JobId, Gang> gangs_;
};

}  // namespace muster::server
