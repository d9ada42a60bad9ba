#pragma once

#include "model/policy.h"
#include "sim/whatif.h"

namespace muster::sim {

struct Fate {
  api::Job job;
  bool is_at_a_peer = false;
};

// Its time 0 is the start of the period.
struct Replay {
  std::vector<Fate> fates;  // For each of the past's jobs, in their order.
  Tolls tolls;              // Of those, wherever they ran.
  std::vector<api::PeerShare> peers;
  std::vector<std::string> notes;
};

// `present` tells which of the jobs' fields were only defaults. Requires: they are whole, and no arrays.
[[nodiscard]] Result<Replay> replay(const Past& past, const Policy& present, Supposition supposition,
                                    const Progress& progress);

}  // namespace muster::sim
