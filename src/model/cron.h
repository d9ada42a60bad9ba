#pragma once

#include <bitset>
#include <functional>
#include <optional>
#include <string_view>

#include "model/error.h"
#include "model/time.h"

namespace muster {

// How far a zone's clocks are ahead of UTC at an instant.
using ZoneOffset = std::function<Duration(Instant)>;

// A line of five fields, as in a crontab.
class Cron {
 public:
  [[nodiscard]] static Result<Cron> parse(std::string_view line);

  // When clocks go back, a time that comes twice counts once; when they go forward, one that is left out
  // counts at the jump. A line for every hour just follows the clock.
  [[nodiscard]] Instant next_after(Instant time, const ZoneOffset& offset) const;

 private:
  using Values = std::bitset<64>;

  [[nodiscard]] bool is_on(std::chrono::sys_days day) const;
  [[nodiscard]] std::optional<Instant> first_after(Instant time, Instant wall,
                                                   const ZoneOffset& offset) const;

  Values minutes_;
  Values hours_;
  Values days_;
  Values months_;
  Values weekdays_;
  bool either_day_ = false;  // Both kinds of day are named, and one is enough.
};

}  // namespace muster
