#include "sim/trace_row.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "format/units.h"
#include "model/limits.h"
#include "model/text.h"
#include "sim/trace_formats.h"

namespace muster::sim {
namespace {

// As Slurm writes it: [DAYS-]HH:MM:SS, or MM:SS.
Result<Duration> parse_clock(std::string_view text) {
  const auto refused = fail(ErrorCode::kInvalid, in_quotes(text) + " is not a duration");
  const std::size_t dash = text.find('-');
  const Result<std::int64_t> days =
      dash == std::string_view::npos ? 0 : format::parse_integer(text.substr(0, dash), 0, 3650);
  const std::vector<std::string_view> parts = format::split(text.substr(dash + 1), ':');
  if (!days || parts.size() < 2 || parts.size() > 3) return refused;
  double seconds = 0;
  for (const std::string_view part : parts) {
    const Result<double> number = format::parse_number(part, part.contains(',') ? ',' : '.');
    if (!number || *number < 0 || *number > 80'000) return refused;
    seconds = (seconds * 60) + *number;
  }
  return (24h * *days) + from_seconds(seconds);
}

}  // namespace

Spelling Spelling::of(const format::Sheet& sheet, std::span<const std::string_view> numeric_titles) {
  Spelling spelling;
  bool has_commas = false;
  for (std::size_t column = 0; column < sheet.titles.size(); ++column) {
    if (std::ranges::count(numeric_titles, sheet.titles[column]) == 0) continue;
    for (const format::SheetRow& row : sheet.rows) {
      if (column >= row.cells.size()) continue;
      const std::string& cell = row.cells[column];
      if (spelling.day_order == format::DayOrder::kUnknown) spelling.day_order = format::day_order_of(cell);
      if (spelling.decimal_mark == 0 && !format::parse_date(cell, format::DayOrder::kDayFirst))
        spelling.decimal_mark = format::decimal_mark_of(cell);
      has_commas |= cell.contains(',');
    }
  }
  // Where nothing hints at decimal commas, a point is what it usually is.
  if (spelling.decimal_mark == 0 && sheet.separator != ';' && !has_commas) spelling.decimal_mark = '.';
  return spelling;
}

bool TraceRow::has(std::string_view title) const { return std::ranges::count(sheet_.titles, title) > 0; }

std::string TraceRow::text(std::string_view title) const {
  const auto column =
      static_cast<std::size_t>(std::ranges::find(sheet_.titles, title) - sheet_.titles.begin());
  return column < std::min(sheet_.titles.size(), row_.cells.size()) ? row_.cells[column] : "";
}

std::string_view TraceRow::first_given(std::initializer_list<std::string_view> titles) const {
  const auto* given =
      std::ranges::find_if(titles, [&](std::string_view title) { return !text(title).empty(); });
  return given == titles.end() ? *titles.begin() : *given;
}

void TraceRow::reject(std::string why, Error error) {
  if (!problem_ || error.code == ErrorCode::kConflict)
    problem_ = Problem{.why = std::move(why), .error = std::move(error)};
}

template <class T>
std::optional<T> TraceRow::kept(std::string_view title, const Result<T>& value) {
  if (value) return *value;
  Error error = value.error();
  error.message = fmt::format("{}: {}", title, error.message);
  reject(fmt::format("unreadable {}", title), std::move(error));
  return std::nullopt;
}

std::optional<double> TraceRow::number(std::string_view title, double least, double most) {
  const std::string cell = text(title);
  if (cell.empty()) return std::nullopt;
  Result<double> value = format::parse_number(cell, spelling_.decimal_mark);
  if (value && (*value < least || *value > most))
    value = fail(ErrorCode::kInvalid, fmt::format("{} is not from {} to {}", in_quotes(cell), least, most));
  return kept(title, value);
}

std::optional<std::int64_t> TraceRow::count(std::string_view title, std::int64_t least, std::int64_t most) {
  const std::optional<double> value = number(title, static_cast<double>(least), static_cast<double>(most));
  if (!value) return std::nullopt;
  if (*value == std::floor(*value)) return std::llround(*value);
  return kept<std::int64_t>(title,
                            fail(ErrorCode::kInvalid, in_quotes(text(title)) + " is not a whole number"));
}

std::optional<Duration> TraceRow::duration(std::string_view title, Duration unit) {
  std::string cell = text(title);
  if (cell.contains(':')) return kept(title, parse_clock(cell));
  if (!cell.empty() && std::string_view("smhdSMHD").contains(cell.back())) {
    std::ranges::replace(cell, ',', '.');
    return kept(title, format::parse_duration(cell));
  }
  const std::optional<double> units = number(title, 0, static_cast<double>(limits::kDuration / unit));
  return units ? std::optional(from_seconds(*units * static_cast<double>(unit.count()) / 1000))
               : std::nullopt;
}

std::optional<Duration> TraceRow::moment(std::string_view title, std::optional<double> seconds_each) {
  constexpr double kLatest = 1e10;
  constexpr double kSpreadsheetsDayOf1970 = 25569;
  const std::string cell = text(title);
  if (cell.empty()) return std::nullopt;
  const Result<format::Date> date = format::parse_date(cell, spelling_.day_order);
  if (date) return date->at.time_since_epoch();

  const Result<double> plain = format::parse_number(cell, spelling_.decimal_mark);
  const bool is_number = plain || plain.error().code == ErrorCode::kConflict;
  if (!is_number && seconds_each == 1 && std::string_view("smhd").contains(cell.back()))
    return duration(title);
  if (!is_number) return kept<Duration>(title, std::unexpected(date.error()));
  const std::optional<double> value = number(title, 0, kLatest / seconds_each.value_or(1));
  if (!value) return std::nullopt;
  if (seconds_each) return from_seconds(*value * *seconds_each);
  return from_seconds(*value < 100'000 ? std::round((*value - kSpreadsheetsDayOf1970) * 86400) : *value);
}

std::optional<Bytes> TraceRow::size(std::string_view title) {
  std::string cell = text(title);
  std::ranges::replace(cell, ',', '.');
  return cell.empty() ? std::nullopt : kept(title, format::parse_size(cell));
}

}  // namespace muster::sim
