#pragma once

#include "kube/api.h"
#include "kube/herald.h"
#include "kube/pod.h"
#include "model/job.h"

// What Kubernetes is told to do with a pod. Each order names the pod's uid, so none can hit a later pod of
// that name.
namespace muster::kube {

[[nodiscard]] Request binding_of(const PodInfo& pod, const std::string& node, JobId job);
// With that grace, or the pod's own if that is less.
[[nodiscard]] Request eviction_of(const PodInfo& pod, Duration grace);
// The pod is gone, is another, or is bound already. The watch will tell.
[[nodiscard]] bool is_moot(const Answer& answer);

// Requires: the job is stopping.
[[nodiscard]] Event eviction_event(const PodInfo& pod, const Job& job);

}  // namespace muster::kube
