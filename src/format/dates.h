#pragma once

#include <optional>
#include <string_view>

#include "model/error.h"
#include "model/time.h"

namespace muster::format {

// How to read 01/02/2024.
enum class DayOrder : std::uint8_t { kUnknown, kDayFirst, kMonthFirst };

struct Date {
  Instant at;  // As if it were UTC, unless it names a zone.
  bool has_zone = false;
};

// 2024-02-01T14:05:09Z, 2024/02/01 14:05, 01.02.2024, 2/1/24 2:05 PM, 1 Feb 2024, Feb 1, 2024.
// One that could be either way round is kConflict, unless `order` says which.
[[nodiscard]] Result<Date> parse_date(std::string_view text, DayOrder order = DayOrder::kUnknown);
// The order that this date proves, as 13/02/2024 does.
[[nodiscard]] DayOrder day_order_of(std::string_view text);

}  // namespace muster::format
