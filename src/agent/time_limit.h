#pragma once

#include <chrono>
#include <optional>
#include <utility>

#include "model/time.h"

namespace muster::agent {

// A task's time limit, and the warning that comes before it. The node keeps both, so that they hold while the
// server is away.
class TimeLimit {
 public:
  using Clock = std::chrono::steady_clock;
  enum class Due : std::uint8_t { kNothing, kWarning, kLimit };

  // Nothing stops the clock. A warning is given once, unless the limit then moves beyond it again.
  void set(std::optional<Duration> left, std::optional<Duration> warn_before) {
    limit_at_ = left ? std::optional(Clock::now() + *left) : std::nullopt;
    warn_at_.reset();
    if (left && warn_before && (!was_warned_ || left > warn_before)) warn_at_ = *limit_at_ - *warn_before;
  }

  [[nodiscard]] std::optional<Clock::time_point> next() const { return warn_at_ ? warn_at_ : limit_at_; }

  [[nodiscard]] Due take_due() {
    if (!next() || *next() > Clock::now()) return Due::kNothing;
    was_warned_ = true;
    if (std::exchange(warn_at_, std::nullopt)) return Due::kWarning;
    limit_at_.reset();
    return Due::kLimit;
  }

 private:
  std::optional<Clock::time_point> limit_at_;
  std::optional<Clock::time_point> warn_at_;
  bool was_warned_ = false;
};

}  // namespace muster::agent
