#pragma once

#include <set>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "kube/scene.h"
#include "kube/translation.h"

namespace muster::kube {

// Keeps the core's waiting jobs true to the pods that wait. The least of a gang is one job, once all of that
// is there. Each pod beyond is a job of its own, once the gang has started.
class Intake {
 public:
  explicit Intake(Scene& scene) : scene_(scene) {}

  // The pod, or something that it refers to, has changed.
  void note_pod(const std::string& uid);
  // Its members or its jobs have.
  void note_party(std::string party) { agenda_.add(std::move(party)); }
  // Those that the core has refused may have a chance now.
  void note_nodes(Instant now);

  // Does a bounded amount. Returns when to call it again.
  Instant work(Instant now);

 private:
  class Review;

  void retry_refused(Instant now);

  Scene& scene_;
  Agenda<std::string> agenda_;
  std::vector<std::string> in_hand_;         // Parties, the next last.
  std::unordered_set<std::string> changed_;  // Pods, since their party's last review.
  std::unordered_set<std::string> faulty_;   // They can't be part of any job as they are.
  std::unordered_set<std::string> refused_;  // Their job was.
  Instant retry_at_ = Instant::max();
};

}  // namespace muster::kube
