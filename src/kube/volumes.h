#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "kube/api.h"
#include "kube/mirror.h"

namespace muster::kube {

// What a pod's claims mean for where it may run.
struct VolumeNeeds {
  std::vector<Alternatives> nodes;
  std::vector<std::string> sole_claims;  // That no other pod may use meanwhile.
  bool takes_local_volumes = false;      // Of which a node has only so many.
};

// Or why it can't run anywhere yet.
[[nodiscard]] Result<VolumeNeeds> volume_needs_of(const PodInfo& pod, const Mirror& mirror);

// Has volumes bound to the claims that waited for their pod's node: it picks an existing one, or else names
// the node to the provisioner. Kubernetes' controllers do the rest.
class VolumeBinder {
 public:
  VolumeBinder(Api& api, const Mirror& mirror, std::function<void()> on_answer)
      : api_(api), mirror_(mirror), on_answer_(std::move(on_answer)) {}

  // Returns the claim that is still waited for, or nothing if the pod can be bound. Ask again after each
  // change.
  [[nodiscard]] Result<std::string> prepare(const PodInfo& pod, const std::string& node);
  // It is no longer to run there.
  void forget(const PodInfo& pod);

 private:
  struct Order {
    std::string volume;  // Empty if one is to be provisioned.
    bool was_seen = false;
    std::string failure;
  };

  [[nodiscard]] Result<> await(const std::string& key, const ClaimInfo& claim, const std::string& node);
  [[nodiscard]] Result<> order(const std::string& key, const ClaimInfo& claim, const std::string& node);

  Api& api_;
  const Mirror& mirror_;
  std::function<void()> on_answer_;
  std::map<std::string, Order> orders_;  // By claim.
};

}  // namespace muster::kube
