#pragma once

#include "kube/json.h"
#include "model/selector.h"

// Kubernetes' ways of selecting. What can't be understood matches nothing, so it never lets a pod in.
namespace muster::kube {

// With matchLabels and matchExpressions. One that is absent matches nothing.
[[nodiscard]] Selector label_selector(Json selector);
// From a list of nodeSelectorTerms.
[[nodiscard]] Alternatives node_selector(Json terms);
// From a StorageClass's allowedTopologies.
[[nodiscard]] Alternatives topology_selector(Json terms);
[[nodiscard]] Selector selector_for(const Labels& labels);

}  // namespace muster::kube
