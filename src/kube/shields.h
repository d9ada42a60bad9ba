#pragma once

#include <map>

#include "kube/scene.h"

namespace muster::kube {

// Tells the core which jobs a disruption budget would not let go whole, so that it picks other victims.
class Shields {
 public:
  explicit Shields(Scene& scene) : scene_(scene) {}

  void note_job(JobId job) { agenda_.add(job); }
  void note_namespace(const std::string& space);
  // The API server knew better. The job goes on, and is left alone for a while.
  void spare(JobId job, Instant now);

  // Returns when to call it again.
  Instant work(Instant now);

 private:
  [[nodiscard]] bool is_protected(const Job& job) const;

  Scene& scene_;
  Agenda<JobId> agenda_;
  std::map<JobId, Instant> spared_until_;
};

}  // namespace muster::kube
