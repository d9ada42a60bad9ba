#pragma once

#include <string>
#include <string_view>

#include "model/policy.h"

// Kubernetes places one pod at a time, so its rules are about pods that are there already. Among the pods of
// a gang, which start together, they become the gang's shape. That may be stricter than they are, but never
// laxer.
namespace muster::kube {

[[nodiscard]] std::unexpected<Error> not_implemented(std::string_view what);

// The level of that name, or the one that stands for that label of nodes.
[[nodiscard]] Result<std::string> level_for(const std::string& name, const Policy& policy);

[[nodiscard]] Result<> keep_in_one_domain(JobSpec& spec, const std::string& level);
// For the ties that are about the job's own pods.
[[nodiscard]] Result<> honour_ties_within(JobSpec& spec, const Policy& policy);

}  // namespace muster::kube
