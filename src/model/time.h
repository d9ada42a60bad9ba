#pragma once

#include <chrono>

namespace muster {

using Duration = std::chrono::milliseconds;

// Since the Unix epoch on a live cluster. The core is always told the time; it never reads a clock.
using Instant = std::chrono::sys_time<Duration>;

using namespace std::chrono_literals;

[[nodiscard]] inline double hours(Duration time) {
  return std::chrono::duration<double, std::ratio<3600>>(time).count();
}

}  // namespace muster
