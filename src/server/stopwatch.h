#pragma once

#include <chrono>

namespace muster::server {

// Finer than an Instant, and unmoved by setting the clock. Never for decisions.
class Stopwatch {
 public:
  [[nodiscard]] double seconds() const {
    return std::chrono::duration<double>(Clock::now() - start_).count();
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

}  // namespace muster::server
