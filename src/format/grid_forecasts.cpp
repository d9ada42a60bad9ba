#include "format/grid_forecasts.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "format/dates.h"
#include "format/sheet.h"
#include "format/units.h"
#include "format/value.h"
#include "model/text.h"

namespace muster::format {
namespace {

constexpr Duration kLongestBridge = 3h;
constexpr double kLargestValue = 1e6;

// One that is known to be missing tells how long a step is all the same.
using Points = std::map<Instant, std::optional<double>>;

// The commonest distance between two.
Duration usual_step(const Points& points) {
  std::map<Duration, int> counts;
  for (auto point = points.begin(); std::next(point) != points.end(); ++point)
    ++counts[std::next(point)->first - point->first];
  return counts.empty() ? 1h
                        : std::ranges::max_element(counts, {}, [](auto& each) { return each.second; })->first;
}

Result<Series> series_of(Points points) {
  if (std::ranges::none_of(points, [](const auto& point) { return point.second.has_value(); }))
    return fail(ErrorCode::kInvalid, "it has no values");
  const Duration step = usual_step(points);
  std::erase_if(points, [](const auto& point) { return !point.second; });
  std::vector<Series::Step> steps;
  for (const auto& [at, value] : points) {
    if (!steps.empty()) {
      Series::Step& last = steps.back();
      last.until = std::min(last.until, at);
      if (last.until < at && at - last.until <= kLongestBridge)
        steps.push_back({.from = last.until, .until = at, .value = (last.value + *value) / 2});
    }
    steps.push_back({.from = at, .until = at + step, .value = *value});
  }
  return Series(std::move(steps));
}

std::optional<double> plausible(double value, Optimize aim) {
  // Power may have a negative price, while files mark a missing intensity with -1 or -999.
  const bool is_plausible = std::abs(value) <= kLargestValue && (value >= 0 || aim == Optimize::kCost);
  return is_plausible ? std::optional(value) : std::nullopt;
}

bool has_any(std::string_view text, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words, [&](std::string_view word) { return text.contains(word); });
}

bool is_about_time(std::string_view title) {
  return has_any(title, {"time", "date", "utc"}) || title == "hour" || title == "from" || title == "start";
}

bool is_blank(std::string_view cell) {
  constexpr std::array<std::string_view, 8> kBlanks{"", "-", "na", "n/a", "#n/a", "nan", "null", "none"};
  return std::ranges::count(kBlanks, lower_case(cell)) > 0;
}

class SheetReader {
 public:
  SheetReader(const Sheet& sheet, const GridSource& source, Optimize aim)
      : sheet_(sheet),
        source_(source),
        aim_(aim),
        time_(std::ranges::find_if(sheet.titles, is_about_time) - sheet.titles.begin()) {}

  Result<Series> read() {
    const Result<std::size_t> column = value_column();
    MUSTER_TRY(column);
    const std::string& title = sheet_.titles[*column];
    const Result<double> factor =
        grid_unit_factor(source_.unit.empty() && has_any(title, {"kwh", "mwh"}) ? title : source_.unit, aim_);
    MUSTER_TRY(factor);
    note_conventions(*column);
    Points points;
    for (const SheetRow& row : sheet_.rows) {
      if (const Result<> added = add(row, *column, *factor, points); !added)
        return fail(ErrorCode::kInvalid, fmt::format("line {}: {}", row.line, added.error().message),
                    added.error().hint);
    }
    return series_of(std::move(points));
  }

 private:
  static std::string_view cell_of(const SheetRow& row, std::size_t column) {
    return column < row.cells.size() ? std::string_view(row.cells[column]) : "";
  }

  // A column of remarks is not one, unless there is no other.
  [[nodiscard]] std::vector<std::string> titles_of_values() const {
    std::vector<std::string> all;
    std::vector<std::string> numeric;
    for (std::size_t column = 0; const std::string& title : sheet_.titles) {
      const bool has_number = std::ranges::any_of(sheet_.rows, [&](const SheetRow& row) {
        return parse_number(cell_of(row, column), decimal_mark_of(cell_of(row, column))).has_value();
      });
      ++column;
      if (title.empty() || is_about_time(title)) continue;
      all.push_back(title);
      if (has_number) numeric.push_back(title);
    }
    return numeric.empty() ? all : numeric;
  }

  [[nodiscard]] Result<std::size_t> value_column() const {
    std::string wanted = lower_case(trimmed(source_.column));
    std::ranges::replace_if(wanted, [](char letter) { return letter == ' ' || letter == '-'; }, '_');
    const std::vector<std::string> others = titles_of_values();
    if (wanted.empty() && others.size() == 1) wanted = others.front();
    if (const auto found = std::ranges::find(sheet_.titles, wanted);
        !wanted.empty() && found != sheet_.titles.end())
      return found - sheet_.titles.begin();
    if (wanted.empty())
      return fail(ErrorCode::kInvalid, "it has several columns of values",
                  "choose a `column`: " + listed(others));
    return fail(ErrorCode::kInvalid, "it has no column " + in_quotes(source_.column),
                suggest(wanted, others));
  }

  void note_conventions(std::size_t column) {
    for (const SheetRow& row : sheet_.rows) {
      if (decimal_mark_ == 0) decimal_mark_ = decimal_mark_of(cell_of(row, column));
      if (order_ == DayOrder::kUnknown) order_ = day_order_of(cell_of(row, time_));
    }
  }

  [[nodiscard]] Result<Instant> time_of(std::string_view cell) const {
    constexpr std::size_t kDigitsOfUnixTime = 10;
    if (cell.size() == kDigitsOfUnixTime && parse_integer(cell, 0, INT64_MAX)) return parse_instant(cell);
    const Result<Date> date = parse_date(cell, order_);
    MUSTER_TRY(date);
    return date->at;
  }

  Result<> add(const SheetRow& row, std::size_t column, double factor, Points& points) const {
    if (row.cells.front().starts_with('#')) return {};
    const Result<Instant> at = time_of(cell_of(row, time_));
    MUSTER_TRY(at);
    std::optional<double> value;
    if (!is_blank(cell_of(row, column))) {
      const Result<double> number = parse_number(cell_of(row, column), decimal_mark_);
      MUSTER_TRY(number);
      value = plausible(*number * factor, aim_);
    }
    const auto [known, added] = points.emplace(*at, value);
    if (added || !value || known->second.value_or(*value) == *value) {
      if (value) known->second = value;
      return {};
    }
    return fail(ErrorCode::kInvalid, "an earlier line has another value for that time",
                "give each time in UTC, or with its offset, and one zone in a column");
  }

  const Sheet& sheet_;
  const GridSource& source_;
  Optimize aim_;
  std::size_t time_;
  char decimal_mark_ = 0;
  DayOrder order_ = DayOrder::kUnknown;
};

// Where a service has what in its answer.
struct Layout {
  std::string_view list;
  std::string_view time;
  std::string_view value;
  std::string_view made;
};

constexpr std::array kLayouts{
    Layout{.list = "forecast", .time = "datetime", .value = "carbonIntensity", .made = "updatedAt"},
    Layout{.list = "data", .time = "point_time", .value = "value", .made = "generated_at"},
    Layout{.list = "data", .time = "from", .value = "forecast"}};

// Of the map itself, or of the one that it has under `inner`.
std::string_view scalar_in(const Value& map, std::string_view key, std::string_view inner) {
  const Value* found = map.find(key);
  if (const Value* nested = map.find(inner); found == nullptr && nested != nullptr) found = nested->find(key);
  return found == nullptr || found->kind != Value::Kind::kScalar ? std::string_view() : found->text;
}

}  // namespace

Result<double> grid_unit_factor(std::string_view unit, Optimize aim) {
  constexpr double kGramsInAPound = 453.59237;
  const std::string text = lower_case(trimmed(unit));
  if (text.empty()) return 1;
  const std::size_t energy = std::min(text.rfind("kwh"), text.rfind("mwh"));
  if (energy == std::string::npos)
    return fail(ErrorCode::kInvalid, in_quotes(unit) + " is not a unit that muster knows",
                aim == Optimize::kCarbon ? "write it like g/kWh, kg/MWh or lb/MWh" : "write it like EUR/MWh");
  const double for_a_kwh = text[energy] == 'm' ? 1e-3 : 1;
  // The amount is the last word before the energy that is one.
  std::string words = text.substr(0, energy);
  std::ranges::replace_if(words, [](char letter) { return letter < 'a' || letter > 'z'; }, ' ');
  double amount = 1;
  for (std::string_view word : split(words, ' ')) {
    if (aim == Optimize::kCost) {
      if (word == "ct" || word == "c" || word == "p" || word.starts_with("cent")) amount = 0.01;
      continue;
    }
    word = word.substr(0, word.find("co"));
    if (word == "kg" || word.starts_with("kilogram")) amount = 1e3;
    if (word == "lb" || word == "lbs" || word.starts_with("pound")) amount = kGramsInAPound;
    if (word == "t" || word == "ton" || word == "tons" || word.starts_with("tonne")) amount = 1e6;
  }
  // Nobody gives grams for a MWh, so the word for the mass was not understood.
  if (aim == Optimize::kCarbon && amount * for_a_kwh < 0.1)
    return fail(ErrorCode::kInvalid, in_quotes(unit) + " names no mass that muster knows",
                "write it like g/kWh, kg/MWh or lb/MWh");
  return amount * for_a_kwh;
}

Result<Series> parse_grid_sheet(std::string_view bytes, const GridSource& source, Optimize aim) {
  const std::optional<Sheet> sheet =
      read_sheet(saved_text(bytes), [](const std::vector<std::string>& titles) {
        const auto is_of_values = [](const std::string& title) {
          return !title.empty() && !is_about_time(title);
        };
        return !titles.front().starts_with('#') && std::ranges::any_of(titles, is_about_time) &&
               std::ranges::any_of(titles, is_of_values);
      });
  Result<Series> series = sheet ? SheetReader(*sheet, source, aim).read()
                                : fail(ErrorCode::kInvalid, "it has no row of titles with a time and a value",
                                       "begin it with a line like time,value");
  if (!series) series.error().message = fmt::format("{}: {}", source.file, series.error().message);
  return series;
}

Result<GridAnswer> parse_grid_answer(GridService service, std::string_view json) {
  const Layout& layout = kLayouts.at(std::to_underlying(service));
  const Result<Value> document = parse_json(json);
  MUSTER_TRY(document);
  const Value* list = document->find(layout.list);
  // The British grid wraps a region's in another.
  if (list != nullptr && list->find(layout.list) != nullptr) list = list->find(layout.list);
  if (list == nullptr || list->kind != Value::Kind::kList)
    return fail(ErrorCode::kInvalid, fmt::format("the answer has no list '{}'", layout.list));
  const std::string_view unit = scalar_in(*document, "units", "meta");
  const Result<double> factor = grid_unit_factor(
      unit.empty() && service == GridService::kWattTime ? "lb/MWh" : unit, Optimize::kCarbon);
  MUSTER_TRY(factor);

  Points points;
  for (const Value& point : list->items) {
    const Result<Date> date = parse_date(scalar_in(point, layout.time, {}));
    std::string_view text = scalar_in(point, "actual", "intensity");
    if (text.empty()) text = scalar_in(point, layout.value, "intensity");
    const Result<double> number = parse_number(text, '.');
    if (date) points[date->at] = number ? plausible(*number * *factor, Optimize::kCarbon) : std::nullopt;
  }
  Result<Series> series = series_of(std::move(points));
  MUSTER_TRY(series);
  const Result<Date> made = parse_date(scalar_in(*document, layout.made, "meta"));
  return GridAnswer{.series = std::move(*series), .made = made ? std::optional(made->at) : std::nullopt};
}

}  // namespace muster::format
