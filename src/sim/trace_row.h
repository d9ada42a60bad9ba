#pragma once

#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "format/dates.h"
#include "format/sheet.h"
#include "model/resources.h"

namespace muster::sim {

// How a whole file writes its numbers and dates, as far as any of its cells shows.
struct Spelling {
  char decimal_mark = 0;
  format::DayOrder day_order = format::DayOrder::kUnknown;

  [[nodiscard]] static Spelling of(const format::Sheet& sheet,
                                   std::span<const std::string_view> numeric_titles);
};

// The cells of one row, by their titles and as values. A cell that is missing or empty gives nothing. So does
// one that can't be read, and the first such problem is kept.
class TraceRow {
 public:
  struct Problem {
    std::string why;  // What the row has or lacks, in the same words for all that are alike.
    Error error;
  };

  TraceRow(const format::Sheet& sheet, const Spelling& spelling, const format::SheetRow& row)
      : sheet_(sheet), spelling_(spelling), row_(row) {}

  [[nodiscard]] bool has(std::string_view title) const;
  [[nodiscard]] std::string text(std::string_view title) const;
  // The first of these titles whose cell is not empty, else the first.
  [[nodiscard]] std::string_view first_given(std::initializer_list<std::string_view> titles) const;

  [[nodiscard]] std::optional<double> number(std::string_view title, double least, double most);
  [[nodiscard]] std::optional<std::int64_t> count(std::string_view title, std::int64_t least,
                                                  std::int64_t most);
  // A number of `unit`s, 1h30m, or [DAYS-]HH:MM:SS.
  [[nodiscard]] std::optional<Duration> duration(std::string_view title, Duration unit = 1s);
  // A date, as the time since 1970, or a number of `seconds_each`. Without those, a number is a spreadsheet's
  // date.
  [[nodiscard]] std::optional<Duration> moment(std::string_view title, std::optional<double> seconds_each);
  [[nodiscard]] std::optional<Bytes> size(std::string_view title);

  // The value, or a problem if there is none.
  template <class T>
  [[nodiscard]] T needed(std::string_view title, const std::optional<T>& value) {
    if (!value) reject("no " + std::string(title));
    return value.value_or(T{});
  }

  void reject(std::string why, Error error = {});
  [[nodiscard]] const std::optional<Problem>& problem() const { return problem_; }

 private:
  template <class T>
  std::optional<T> kept(std::string_view title, const Result<T>& value);

  const format::Sheet& sheet_;
  const Spelling& spelling_;
  const format::SheetRow& row_;
  std::optional<Problem> problem_;
};

}  // namespace muster::sim
