#pragma once

#include <string>
#include <vector>

#include "model/config.h"

namespace muster {

struct Contradiction {
  std::string key;    // Of the configuration.
  std::string entry;  // The name of the queue or node set, if it is about one.
  Error error;
};

// All that is wrong with the queues, the node sets and the named resources, taken together.
[[nodiscard]] std::vector<Contradiction> contradictions_in(const Config& config);

}  // namespace muster
