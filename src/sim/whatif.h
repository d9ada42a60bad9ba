#pragma once

#include <span>

#include "format/api_planning.h"
#include "sim/past.h"
#include "sim/simulator.h"

namespace muster::sim {

// What really happened.
struct Past {
  Period period;
  Config config;
  std::vector<PastJob> jobs;
  std::vector<Rental> rentals;
};

// What is to be different.
struct Supposition {
  struct Peer {
    std::string name;
    Scenario scenario;
  };

  Config config;
  api::OptIn opt_in;
  std::vector<Peer> peers;
};

// Replays the jobs as the cluster is and as is supposed, and sets that beside what really happened.
// Requires: the jobs are whole, the period is not empty, and both configurations declare all their nodes.
[[nodiscard]] Result<api::WhatIf> what_if(Past past, Supposition supposition, const Progress& progress = {});

}  // namespace muster::sim
