#pragma once

#include <memory>

#include "format/api_cluster.h"
#include "kube/access.h"
#include "kube/host.h"
#include "net/loop.h"

namespace muster::kube {

// Makes the core a Kubernetes cluster's scheduler: pods and nodes go in, and bindings and evictions come out.
// All that it knows beyond the core's records, it reads from the API server, so any server can take over at
// any point.
class Driver {
 public:
  // The loop must not run again once it is gone.
  Driver(net::Loop& loop, Access access, Host host);
  ~Driver();

  // After each commit.
  void follow(const Changes& changes);
  // After the core has been rebuilt from the store, or has had another configuration.
  void start_over();

  [[nodiscard]] api::KubernetesStatus status() const;

 private:
  class Parts;
  std::unique_ptr<Parts> parts_;
};

// Whether the files that it names can be read, and hold what they should. It asks no server.
[[nodiscard]] Result<> check(const Access& access);

}  // namespace muster::kube
