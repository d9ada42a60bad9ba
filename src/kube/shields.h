#pragma once

#include <map>
#include <set>

#include "kube/scene.h"

namespace muster::kube {

// Tells the core which jobs a disruption budget would not let go whole. It then picks other victims, and no
// gang is left half evicted.
class Shields {
 public:
  explicit Shields(Scene& scene) : scene_(scene) {}

  void note_job(JobId job) { agenda_.add(job); }
  void note_namespace(const std::string& space);

  // Before a job's first eviction. If this agrees, what its pods take of their budgets is theirs.
  [[nodiscard]] bool lets_go(const Job& job, Instant now);
  // An eviction has been refused. The job is left alone for a while, and goes on if it is a victim and still
  // whole.
  void spare(JobId job, bool has_evicted, Instant now);

  // Returns when to call it again.
  Instant work(Instant now);

 private:
  using Taken = std::map<const DisruptionBudget*, std::int64_t>;

  // Adds its pods. Returns whether their budgets allow that.
  bool take(const Job& job, Taken& taken) const;
  [[nodiscard]] bool is_protected(const Job& job) const;
  [[nodiscard]] bool is_whole(const Job& job) const;

  Scene& scene_;
  Agenda<JobId> agenda_;
  std::map<JobId, Instant> spared_until_;
  std::set<JobId> going_;  // Their evictions have begun.
};

}  // namespace muster::kube
