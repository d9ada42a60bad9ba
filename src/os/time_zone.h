#pragma once

#include <string>

#include "model/cron.h"

namespace muster::os {

// By its name in this machine's database of zones, such as Europe/Berlin.
[[nodiscard]] Result<ZoneOffset> find_time_zone(const std::string& name);

}  // namespace muster::os
