#pragma once

#include <set>
#include <string>

#include "kube/scene.h"

namespace muster::kube {

// Keeps the core's nodes true to Kubernetes', with the pods on them that are in no job.
class Fleet {
 public:
  explicit Fleet(Scene& scene) : scene_(scene) {}

  void note_node(std::string name) { agenda_.add(std::move(name)); }
  // Also those that only the core knows.
  void note_all();
  // Nothing is known of them any more. Their pods are taken to run on.
  void lose_touch(Instant now) const;

  // Returns when to call it again.
  Instant work(Instant now);
  void count_outsiders(const std::string& node, Instant now) const;

 private:
  void update(const std::string& name, const NodeInfo& info, Instant now);
  void remove(const std::string& name, Instant now);

  Scene& scene_;
  Agenda<std::string> agenda_;
  std::set<std::string> taken_;  // Names that agents have.
};

// Why the pod can't be bound there after all, as things stand in Kubernetes, which itself checks nothing.
[[nodiscard]] Result<> check_node_takes(const PodInfo& pod, const std::string& node, const Scene& scene);

}  // namespace muster::kube
