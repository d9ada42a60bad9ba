#pragma once

#include <cstdint>
#include <string_view>

namespace muster::agent {

// What to make of one of the driver's numbered errors.
struct XidMeaning {
  // For a task that fails after it.
  enum class Culprit : std::uint8_t { kNobody, kProgram, kHardware };

  std::string_view text;
  Culprit culprit = Culprit::kNobody;
  int points = 0;  // Off the card's score, each time,
  int most = 0;    // and in all.

  // The card is of no use until it is reset.
  [[nodiscard]] bool is_fatal() const { return points >= 100; }
};

[[nodiscard]] XidMeaning meaning_of(int xid);

}  // namespace muster::agent
