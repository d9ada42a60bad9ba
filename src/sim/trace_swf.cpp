#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "format/sheet.h"
#include "format/units.h"
#include "model/limits.h"
#include "sim/trace_formats.h"

namespace muster::sim {
namespace {

// Counted from 0. Any of them is -1 where it is not known.
enum Field : std::uint8_t {
  kJob = 0,
  kSubmit = 1,
  kWait = 2,
  kRun = 3,
  kGiven = 4,
  kAsked = 7,
  kLimit = 8,
  kUser = 11,
  kFields = 18
};

std::optional<std::array<double, kFields>> numbers_in(std::string_view line) {
  // A spreadsheet may have put its own separator between them, and where that is no comma, a comma is a
  // decimal mark.
  const bool commas_separate =
      std::ranges::count(line, ',') >= kFields - 1 && !line.contains(';') && !line.contains('\t');
  std::string spaced(line);
  std::ranges::replace_if(
      spaced,
      [&](char letter) {
        return letter == '\t' || letter == ';' || letter == '"' || (letter == ',' && commas_separate);
      },
      ' ');
  const std::vector<std::string_view> words = format::split(spaced, ' ');
  if (words.size() != kFields) return std::nullopt;
  std::array<double, kFields> numbers{};
  for (std::size_t at = 0; at < kFields; ++at) {
    const Result<double> number = format::parse_number(words[at], words[at].contains(',') ? ',' : '.');
    if (!number || std::abs(*number) > 1e11) return std::nullopt;
    numbers.at(at) = *number;
  }
  return numbers;
}

void add_job(Trace& trace, const std::array<double, kFields>& row, int line) {
  const double processors = row[kAsked] > 0 ? row[kAsked] : row[kGiven];
  if (row[kRun] <= 0 || row[kSubmit] < 0 || processors <= 0) {
    trace.leave_out(row[kRun] <= 0 ? "no run time" : "no submission or no size", line);
    return;
  }
  TraceJob& job = trace.jobs.emplace_back(TraceJob{.name = fmt::format("job{}", row[kJob]),
                                                   .user = fmt::format("user{}", row[kUser]),
                                                   .submit = from_seconds(row[kSubmit]),
                                                   .runtime = from_seconds(row[kRun]),
                                                   .cpus = kOneCpu * std::llround(processors)});
  if (row[kWait] >= 0) job.wait = from_seconds(row[kWait]);
  if (row[kLimit] > 0) job.time = std::min(from_seconds(row[kLimit]), limits::kDuration);
}

}  // namespace

std::optional<Trace> read_swf(std::string_view text) {
  constexpr int kMostStrangeLinesFirst = 100;
  Trace trace{.format = "SWF"};
  bool recognised = false;
  for (int line = 1, strange = 0; !text.empty() && (recognised || strange < kMostStrangeLinesFirst); ++line) {
    const std::string_view row = format::trimmed(text.substr(0, text.find('\n')));
    text.remove_prefix(std::min(text.find('\n'), text.size() - 1) + 1);
    if (row.starts_with(';') || row.starts_with("\";") ||
        row.find_first_not_of(",; \t") == std::string_view::npos)
      continue;
    if (const auto numbers = numbers_in(row)) {
      recognised = true;
      add_job(trace, *numbers, line);
    } else {
      ++strange;
      trace.leave_out("other than 18 numbers", line);
    }
  }
  return recognised ? std::optional(std::move(trace)) : std::nullopt;
}

}  // namespace muster::sim
