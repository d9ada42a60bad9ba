#pragma once

#include <string>

#include "model/policy.h"

namespace muster::kube {

// Whom the namespace's jobs belong to, for fair shares, limits, budgets and reports: `ns:NAME`.
[[nodiscard]] User user_for(const std::string& space);

// The leaf for a pod that names that queue, or none.
[[nodiscard]] Result<const Queue*> queue_for(const Policy& policy, const std::string& space,
                                             const std::string& named);

}  // namespace muster::kube
