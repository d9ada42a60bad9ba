#pragma once

#include <string>
#include <vector>

#include "agent/pinning.h"
#include "model/node.h"

namespace muster::agent {

struct Processors {
  Hardware hardware;
  std::vector<Cpu> cpus;  // That a task could be pinned to. None without hwloc.
};

// The CPUs that this process may use, the memory and the NUMA nodes. Without hwloc, NUMA stays unknown.
[[nodiscard]] Processors find_processors(std::vector<std::string>& warnings);

}  // namespace muster::agent
