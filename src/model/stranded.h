#pragma once

#include "model/resources.h"

namespace muster {

// GPUs that are free, but of no use to the jobs that usually come, by what keeps those from them.
struct Stranded {
  MilliGpus cpus;
  MilliGpus memory;
  MilliGpus leftovers;  // Of shared and partitioned cards.

  [[nodiscard]] MilliGpus total() const { return cpus + memory + leftovers; }
  friend Stranded operator+(const Stranded& a, const Stranded& b) {
    return {.cpus = a.cpus + b.cpus, .memory = a.memory + b.memory, .leftovers = a.leftovers + b.leftovers};
  }
};

struct NodeUse {
  Resources held;  // With only the GPUs that are held whole.
  MilliGpus gpus;  // With the shares too.
  Stranded stranded;
};

// "3.5 GPUs (2 short of CPUs and 1.5 left over on shared cards)".
[[nodiscard]] std::string to_text(const Stranded& stranded);

}  // namespace muster
