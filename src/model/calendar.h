#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "model/time.h"

// The calendar of budgets and reports. It is UTC's, so that every server and every replay agrees.
namespace muster {

enum class Term : std::uint8_t { kDay, kWeek, kMonth, kQuarter, kYear };

inline constexpr std::array kTerms{Term::kDay, Term::kWeek, Term::kMonth, Term::kQuarter, Term::kYear};

// Of the one that `time` is in. A week begins on Monday.
[[nodiscard]] Instant term_start(Term term, Instant time);
[[nodiscard]] Instant term_end(Term term, Instant time);

// 2026-03-01.
[[nodiscard]] std::string date_text(Instant time);

}  // namespace muster
