#pragma once

#include <cstdint>
#include <string>

#include "model/config.h"

namespace muster {

// How a queue stands, with all beneath it.
struct QueueStatus {
  std::string name;
  std::string parent;  // Empty at the top.
  Order order = Order::kFair;
  Quantity weight;
  Quantities guarantee;
  Quantities limit;
  Quantities used;
  Quantities borrowed;  // Of what is used, beyond the guarantee.
  Quantities demand;    // Of the jobs that wait for nothing but room or quota.
  Quantities past;      // Held on average, with older use counting for less.
  std::int64_t running = 0;
  std::int64_t waiting = 0;
};

}  // namespace muster
