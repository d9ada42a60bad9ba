#pragma once

#include <set>
#include <span>
#include <vector>

#include "model/resources.h"

namespace muster::agent {

// As Linux counts them: a hardware thread.
struct Cpu {
  int id = 0;
  int numa_node = 0;
};

// Whether the CPUs that such a task is pinned to are its own.
[[nodiscard]] constexpr bool owns_its_cpus(MilliCpus amount) { return amount.count % kOneCpu.count == 0; }

// A task with a whole number of CPUs gets that many that are not taken: evenly from the NUMA nodes of its
// GPUs, which `homes` has once for each, and the rest from as few others as can be. Any other task gets all
// of its homes' CPUs to move among. None means that it is not pinned. `all` has the threads of a core
// together.
[[nodiscard]] std::vector<int> choose_cpus(std::span<const Cpu> all, const std::set<int>& taken,
                                           MilliCpus amount, std::span<const int> homes);

}  // namespace muster::agent
