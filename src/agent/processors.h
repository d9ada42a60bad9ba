#pragma once

#include <string>
#include <vector>

#include "model/node.h"

namespace muster::agent {

// The CPUs that this process may use, the memory and the NUMA nodes. Without hwloc, NUMA stays unknown.
[[nodiscard]] Hardware find_processors(std::vector<std::string>& warnings);

}  // namespace muster::agent
