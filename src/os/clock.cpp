#include "os/clock.h"

#include <array>
#include <ctime>

namespace muster::os {

Instant now() { return std::chrono::floor<Duration>(std::chrono::system_clock::now()); }

std::string local_time(Instant at) {
  const std::time_t seconds = std::chrono::floor<std::chrono::seconds>(at.time_since_epoch()).count();
  std::tm parts{};
  if (::localtime_r(&seconds, &parts) == nullptr) return "never";
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%F %T", &parts)};
}

Instant from_local_time(Instant wall) {
  const std::time_t seconds = wall.time_since_epoch() / 1s;
  std::tm parts{};
  if (::gmtime_r(&seconds, &parts) == nullptr) return wall;
  parts.tm_isdst = -1;
  return Instant{std::chrono::seconds(std::mktime(&parts))};
}

}  // namespace muster::os
