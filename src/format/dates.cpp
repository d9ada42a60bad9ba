#include "format/dates.h"

#include <algorithm>
#include <array>
#include <vector>

#include "format/units.h"
#include "model/text.h"

namespace muster::format {
namespace {

constexpr std::string_view kDigits = "0123456789";

struct Number {
  int value = 0;
  std::size_t digits = 0;
};

struct Pieces {
  std::vector<Number> day;  // In the order written.
  int named_month = 0;
  bool dotted = false;
  Duration time{};
  bool has_zone = false;
};

Number take_number(std::string_view& text) {
  Number number{.digits = std::min({text.find_first_not_of(kDigits), text.size(), std::size_t{9}})};
  for (const char digit : text.substr(0, number.digits)) number.value = (number.value * 10) + (digit - '0');
  text.remove_prefix(number.digits);
  return number;
}

bool take(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text = trimmed(text.substr(prefix.size()));
  return true;
}

bool take_zone(std::string_view& text, Pieces& pieces) {
  pieces.has_zone = take(text, "z") || take(text, "utc") || take(text, "gmt");
  const bool west = take(text, "-");
  if (!west && !take(text, "+")) return true;
  const Number hours = take_number(text);
  const Duration offset = hours.digits == 4
                              ? (1h * (hours.value / 100)) + (1min * (hours.value % 100))
                              : (1h * hours.value) + (1min * (take(text, ":") ? take_number(text).value : 0));
  pieces.time += west ? offset : -offset;
  pieces.has_zone = true;
  return hours.digits > 0 && offset <= 14h;
}

// From the minutes on, to the end of the text.
bool take_time(std::string_view text, int hours, Pieces& pieces) {
  const Number minutes = take_number(text);
  const Number seconds = take(text, ":") ? take_number(text) : Number{};
  if (take(text, ".") || take(text, ",")) {
    Number fraction = take_number(text);
    for (; fraction.digits > 3; --fraction.digits) fraction.value /= 10;
    for (; fraction.digits < 3; ++fraction.digits) fraction.value *= 10;
    pieces.time += 1ms * fraction.value;
  }
  text = trimmed(text);
  if (const bool afternoon = take(text, "pm"); afternoon || take(text, "am"))
    hours = (hours % 12) + (afternoon ? 12 : 0);
  pieces.time += (1h * hours) + (1min * minutes.value) + (1s * seconds.value);
  return hours < 24 && minutes.digits == 2 && minutes.value < 60 && seconds.value <= 60 &&
         take_zone(text, pieces) && text.empty();
}

std::optional<Pieces> pieces_of(std::string_view given) {
  constexpr std::array<std::string_view, 12> kMonths{"jan", "feb", "mar", "apr", "may", "jun",
                                                     "jul", "aug", "sep", "oct", "nov", "dec"};
  constexpr std::array<std::string_view, 8> kIgnored{"t", "mon", "tue", "wed", "thu", "fri", "sat", "sun"};
  const std::string lower = lower_case(trimmed(given));
  Pieces pieces;
  for (std::string_view text = lower; !text.empty();) {
    if (kDigits.contains(text.front())) {
      const Number number = take_number(text);
      if (take(text, ":"))
        return take_time(text, number.value, pieces) ? std::optional(pieces) : std::nullopt;
      pieces.day.push_back(number);
      pieces.dotted |= text.starts_with('.');
      continue;
    }
    const std::string_view word = text.substr(0, text.find_first_not_of("abcdefghijklmnopqrstuvwxyz"));
    if (const auto* month = std::ranges::find(kMonths, word.substr(0, 3)); month != kMonths.end()) {
      pieces.named_month = static_cast<int>(month - kMonths.begin()) + 1;
    } else if (word.empty() ? !std::string_view(" -/.,").contains(text.front())
                            : std::ranges::count(kIgnored, word.substr(0, 3)) == 0) {
      return std::nullopt;
    }
    text.remove_prefix(std::max<std::size_t>(word.size(), 1));
  }
  return pieces;
}

DayOrder order_shown_by(const Pieces& pieces) {
  if (pieces.day.size() != 3 || pieces.day[0].digits == 4) return DayOrder::kUnknown;
  if (pieces.dotted || pieces.day[0].value > 12) return DayOrder::kDayFirst;
  return pieces.day[1].value > 12 ? DayOrder::kMonthFirst : DayOrder::kUnknown;
}

}  // namespace

DayOrder day_order_of(std::string_view text) {
  const std::optional<Pieces> pieces = pieces_of(text);
  return pieces ? order_shown_by(*pieces) : DayOrder::kUnknown;
}

Result<Date> parse_date(std::string_view text, DayOrder order) {
  const auto no_date = [&] {
    return fail(ErrorCode::kInvalid, in_quotes(text) + " is not a date", "write it like 2026-03-01 14:00");
  };
  const std::optional<Pieces> pieces = pieces_of(text);
  if (!pieces || pieces->day.size() != (pieces->named_month == 0 ? 3 : 2)) return no_date();

  const bool year_first = pieces->day.front().digits == 4;
  const Number year = year_first ? pieces->day.front() : pieces->day.back();
  int day = (year_first ? pieces->day.back() : pieces->day.front()).value;
  int month = pieces->named_month == 0 ? pieces->day[1].value : pieces->named_month;
  if (!year_first && pieces->named_month == 0) {
    if (order == DayOrder::kUnknown) order = order_shown_by(*pieces);
    if (order == DayOrder::kUnknown && day != month) {
      return fail(ErrorCode::kConflict, in_quotes(text) + " could have its day or its month first",
                  "write dates like 2026-03-01");
    }
    if (order == DayOrder::kMonthFirst) std::swap(day, month);
  }
  if ((year.digits != 2 && year.digits != 4) || month > 12 || day > 31) return no_date();
  const int century = year.value < 70 ? 2000 : 1900;
  const std::chrono::year_month_day date{
      std::chrono::year(year.digits == 2 ? century + year.value : year.value), std::chrono::month(month),
      std::chrono::day(day)};
  if (!date.ok()) return no_date();
  return Date{.at = std::chrono::sys_days(date) + pieces->time, .has_zone = pieces->has_zone};
}

}  // namespace muster::format
