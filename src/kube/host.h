#pragma once

#include <functional>

#include "control/cluster.h"

namespace muster::kube {

// The server, as the driver sees it.
struct Host {
  // It may be ahead of the store.
  std::function<const control::Cluster&()> cluster;
  // For giving commands. Deciding and committing follow by themselves.
  std::function<control::Cluster&()> change;
  // The job as of the last commit, which is all that may be acted on.
  std::function<JobPtr(JobId)> durable;
  std::function<bool()> is_writable;
};

}  // namespace muster::kube
