#include "model/calendar.h"

#include <fmt/core.h>

namespace muster {
namespace {

using std::chrono::days;
using std::chrono::floor;
using std::chrono::sys_days;
using std::chrono::year_month_day;

// The start of the term that is `later` after the one that `time` is in.
Instant start_of(Term term, Instant time, int later) {
  const sys_days day = floor<days>(time);
  const auto in_months = [&](int length) {
    const year_month_day date(day);
    const int before = static_cast<int>(static_cast<unsigned>(date.month())) - 1;
    return sys_days(date.year() / std::chrono::January / 1 +
                    std::chrono::months(((before / length) + later) * length));
  };
  switch (term) {
    case Term::kDay: break;
    case Term::kWeek: return day - (std::chrono::weekday(day) - std::chrono::Monday) + days(7 * later);
    case Term::kMonth: return in_months(1);
    case Term::kQuarter: return in_months(3);
    case Term::kYear: return in_months(12);
  }
  return day + days(later);
}

}  // namespace

Instant term_start(Term term, Instant time) { return start_of(term, time, 0); }
Instant term_end(Term term, Instant time) { return start_of(term, time, 1); }

std::string date_text(Instant time) {
  const year_month_day date(floor<days>(time));
  return fmt::format("{:04}-{:02}-{:02}", static_cast<int>(date.year()), static_cast<unsigned>(date.month()),
                     static_cast<unsigned>(date.day()));
}

}  // namespace muster
