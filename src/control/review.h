#pragma once

#include <algorithm>
#include <optional>

#include "model/time.h"

namespace muster::control {

// When to look at a part of the rules that is looked at as a whole: after a change, or at a time.
class Review {
 public:
  void stir() { is_stirred_ = true; }
  // Instant::max() if never.
  [[nodiscard]] Instant due() const { return is_stirred_ ? std::min(rested_, alarm_) : alarm_; }

  void begin(Instant now) {
    is_stirred_ = false;
    begun_ = rested_ = now;
    alarm_ = Instant::max();
  }
  // These two are for the review in hand. It may rest, so that a costly one does not follow each change.
  void wake_by(Instant at) {
    if (at > begun_) alarm_ = std::min(alarm_, at);
  }
  void rest(Duration time) { rested_ = begun_ + time; }

 private:
  bool is_stirred_ = true;
  Instant begun_;
  Instant rested_;
  Instant alarm_ = Instant::max();
};

}  // namespace muster::control
