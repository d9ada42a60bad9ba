#pragma once

#include <span>

#include "format/api_planning.h"
#include "sim/past.h"

namespace muster::sim {

// Measures the three terms of Little's law each on its own, and judges whether the period was steady.
// Requires: the period is not empty.
[[nodiscard]] api::Capacity capacity_of(std::span<const PastJob> jobs, Period period);

}  // namespace muster::sim
