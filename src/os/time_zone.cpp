#include "os/time_zone.h"

#include <absl/time/time.h>

#include <algorithm>

#include "model/text.h"

namespace muster::os {

Result<ZoneOffset> find_time_zone(const std::string& name) {
  // The name becomes a path.
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || std::string_view("/_+-").contains(static_cast<char>(letter));
  };
  absl::TimeZone zone;
  if (name.empty() || name.size() > 64 || name.starts_with('/') || name == "localtime" ||
      !std::ranges::all_of(name, is_plain) || !absl::LoadTimeZone(name, &zone)) {
    return fail(ErrorCode::kInvalid, "there is no time zone " + in_quotes(name),
                "write it like Europe/Berlin or UTC; all but UTC need the package tzdata");
  }
  return [zone](Instant at) -> Duration {
    return 1s * zone.At(absl::FromUnixMillis(at.time_since_epoch().count())).offset;
  };
}

}  // namespace muster::os
