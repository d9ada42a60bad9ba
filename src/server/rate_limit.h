#pragma once

#include <chrono>
#include <map>
#include <string>

#include "model/time.h"

namespace muster::server {

// Lets each source go on at a steady rate, and run ten seconds' worth ahead of it.
class RateLimit {
 public:
  // Whether the source may spend `cost` requests now. If so, it has.
  [[nodiscard]] bool allows(const std::string& source, int cost, int per_second, Instant now) {
    using std::chrono::nanoseconds;
    const nanoseconds present = now.time_since_epoch();
    if (paid_until_.size() >= tidy_at_) {
      std::erase_if(paid_until_, [&](const auto& entry) { return entry.second <= present; });
      tidy_at_ = (2 * paid_until_.size()) + kFewSources;
    }
    nanoseconds& paid = paid_until_[source];
    if (paid < present || paid > present + kBurst) paid = present;  // The second: the clock was set back.
    const nanoseconds after = paid + (nanoseconds(1s) * cost / per_second);
    if (after > present + kBurst) return false;
    paid = after;
    return true;
  }

 private:
  static constexpr Duration kBurst = 10s;
  static constexpr std::size_t kFewSources = 1024;

  std::map<std::string, std::chrono::nanoseconds> paid_until_;
  std::size_t tidy_at_ = kFewSources;
};

}  // namespace muster::server
