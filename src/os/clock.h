#pragma once

#include <string>

#include "model/time.h"

namespace muster::os {

[[nodiscard]] Instant now();

// In the local time zone: 2026-03-01 14:05:09.
[[nodiscard]] std::string local_time(Instant at);

// The instant at which clocks here show what UTC's show at `wall`.
[[nodiscard]] Instant from_local_time(Instant wall);

}  // namespace muster::os
