#pragma once

#include <map>
#include <string>

#include "control/cluster.h"

namespace muster::testing {

// Holds the records against the rules of sharing and placing. It works from the records and the configuration
// alone, and shares no code with the scheduler.
class Audit {
 public:
  Audit(const control::Cluster& cluster, const std::map<JobId, Job>& jobs, Instant now)
      : cluster_(cluster), policy_(cluster.policy()), jobs_(jobs), now_(now) {}

  // What each queue is said to use is the sum of its live attempts, and no named resource is over-committed.
  void check_usage() const;
  // If the job has just started, or has just been evicted, that was allowed.
  void check_change(const Job& before, const Job& after) const;

 private:
  using Usage = std::map<std::string, std::int64_t>;

  [[nodiscard]] const Queue& queue_of(const Job& job) const { return *policy_.find_queue(job.spec->queue); }
  void add(Usage& usage, const Job& job) const;
  [[nodiscard]] bool was_borrowing(const Queue& queue, const Job& victim) const;
  [[nodiscard]] Usage usage_in(const Queue& queue, const std::string& user = {}) const;
  void check_limits(const Job& job) const;
  void check_access(const Job& job) const;
  void check_conditions(const Job& job) const;
  void check_eviction(const Job& victim) const;

  const control::Cluster& cluster_;
  const Policy& policy_;
  const std::map<JobId, Job>& jobs_;
  Instant now_;
};

}  // namespace muster::testing
