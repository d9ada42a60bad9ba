#include "model/cron.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <ranges>
#include <utility>
#include <vector>

#include "model/text.h"

namespace muster {
namespace {

namespace chrono = std::chrono;

struct Field {
  std::string_view what;
  int least = 0;
  int most = 0;
  std::string_view names;  // Three letters each, from `least` on.
};

constexpr std::array<Field, 5> kFields{{{"minute", 0, 59},
                                        {"hour", 0, 23},
                                        {"day", 1, 31},
                                        {"month", 1, 12, "JANFEBMARAPRMAYJUNJULAUGSEPOCTNOVDEC"},
                                        {"weekday", 0, 7, "SUNMONTUEWEDTHUFRISAT"}}};
constexpr std::array<std::pair<std::string_view, std::string_view>, 7> kShorthands{
    {{"@hourly", "0 * * * *"},
     {"@daily", "0 0 * * *"},
     {"@midnight", "0 0 * * *"},
     {"@weekly", "0 0 * * 0"},
     {"@monthly", "0 0 1 * *"},
     {"@yearly", "0 0 1 1 *"},
     {"@annually", "0 0 1 1 *"}}};

std::vector<std::string_view> words_of(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> words;
  for (std::size_t at = 0; (at = text.find_first_not_of(separators, at)) != std::string_view::npos;)
    at += words.emplace_back(text.substr(at, text.find_first_of(separators, at) - at)).size();
  return words;
}

std::optional<int> number_in(std::string_view text, const Field& field) {
  const std::size_t named = text.size() == 3 ? field.names.find(as_variable(std::string(text))) : 1;
  if (named != std::string_view::npos && named % 3 == 0) return field.least + static_cast<int>(named / 3);
  int number = 0;
  const auto [end, code] = std::from_chars(text.begin(), text.end(), number);
  if (code != std::errc{} || end != text.end() || number < field.least || number > field.most)
    return std::nullopt;
  return number;
}

// *, 5, 1-5, and any of them with /STEP.
bool add_range(std::string_view text, const Field& field, std::bitset<64>& values) {
  const std::size_t slash = text.find('/');
  const bool has_step = slash != std::string_view::npos;
  const std::optional<int> step =
      has_step ? number_in(text.substr(slash + 1), {.least = 1, .most = field.most}) : 1;
  text = text.substr(0, slash);
  const std::size_t dash = text.find('-');
  const std::optional<int> first = text == "*" ? field.least : number_in(text.substr(0, dash), field);
  std::optional<int> last = text == "*" || has_step ? field.most : first;
  if (dash != std::string_view::npos) last = number_in(text.substr(dash + 1), field);
  if (field.most == 7 && last == 0 && first > 0) last = 7;  // As in FRI-SUN.
  if (!step || !first || !last || first > last) return false;
  for (int value = *first; value <= *last; value += *step) values.set(value);
  return true;
}

Result<std::bitset<64>> values_of(std::string_view text, const Field& field) {
  std::bitset<64> values;
  const auto adds = [&](std::string_view range) { return add_range(range, field, values); };
  if (std::ranges::all_of(words_of(text, ","), adds) && values.any()) return values;
  return fail(
      ErrorCode::kInvalid, fmt::format("{} is no {} of a cron line", in_quotes(text), field.what),
      fmt::format("write * or numbers from {} to {}, like 5, 1-5, 1,3 or */2", field.least, field.most));
}

}  // namespace

Result<Cron> Cron::parse(std::string_view line) {
  std::vector<std::string_view> words = words_of(line, " \t\r\n");
  for (const auto& [name, meaning] : kShorthands) {
    if (words.size() == 1 && words[0] == name) words = words_of(meaning, " ");
  }
  if (words.size() != kFields.size()) {
    return fail(ErrorCode::kInvalid,
                fmt::format("the cron line {} has {}", in_quotes(line), counted(std::ssize(words), "field")),
                "write minute, hour, day, month and weekday, like '30 2 * * mon-fri', or @daily");
  }
  Cron cron;
  for (std::size_t at = 0;
       Values * values : {&cron.minutes_, &cron.hours_, &cron.days_, &cron.months_, &cron.weekdays_}) {
    const Result<Values> parsed = values_of(words[at], kFields.at(at));
    MUSTER_TRY(parsed);
    *values = *parsed;
    ++at;
  }
  if (cron.weekdays_[7]) cron.weekdays_.set(0);
  cron.either_day_ = !words[2].starts_with('*') && !words[4].starts_with('*');

  // The calendar repeats after 28 years.
  const chrono::sys_days first{chrono::year{2000} / 1 / 1};
  if (std::ranges::any_of(std::views::iota(0, 28 * 366),
                          [&](int day) { return cron.is_on(first + chrono::days{day}); }))
    return cron;
  return fail(ErrorCode::kInvalid,
              fmt::format("the cron line {} names no day that there is", in_quotes(line)));
}

bool Cron::is_on(chrono::sys_days day) const {
  const chrono::year_month_day date{day};
  const bool by_date = days_[static_cast<unsigned>(date.day())];
  const bool by_weekday = weekdays_[chrono::weekday{day}.c_encoding()];
  return months_[static_cast<unsigned>(date.month())] &&
         (either_day_ ? by_date || by_weekday : by_date && by_weekday);
}

// Of the instants at which the zone's clocks show `wall`, and that count.
std::optional<Instant> Cron::first_after(Instant time, Instant wall, const ZoneOffset& offset) const {
  const bool follows_the_clock = hours_.count() == 24;
  const Duration before = offset(wall - 24h);
  const Duration after = offset(wall + 24h);
  bool exists = false;
  for (const Duration each : {before, after}) {
    const Instant at = wall - each;
    if (offset(at) != each || (std::exchange(exists, true) && !follows_the_clock)) continue;
    if (at > time) return at;
  }
  if (exists || follows_the_clock) return std::nullopt;
  Instant jump = wall - after;
  while (jump < wall - before && offset(jump) == before) jump += 1min;
  return jump > time ? std::optional(jump) : std::nullopt;
}

Instant Cron::next_after(Instant time, const ZoneOffset& offset) const {
  constexpr int kMinutesOfADay = 24 * 60;
  std::optional<Instant> next;
  // The clock's order is not always time's, so the days on either side are looked at too.
  for (auto day = chrono::floor<chrono::days>(time + offset(time) - 3h);
       !next || day <= *next + offset(*next) + 3h; day += chrono::days{1}) {
    for (int minute = is_on(day) ? 0 : kMinutesOfADay; minute < kMinutesOfADay; ++minute) {
      if (!hours_[minute / 60] || !minutes_[minute % 60]) continue;
      if (const std::optional<Instant> at = first_after(time, day + (1min * minute), offset))
        next = std::min(next.value_or(*at), *at);
    }
  }
  return *next;
}

}  // namespace muster
