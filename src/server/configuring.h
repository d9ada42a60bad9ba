#pragma once

#include <string>
#include <vector>

#include "model/config.h"

// What a server asks of a configuration, and a simulation does not.
namespace muster::server {

[[nodiscard]] Result<> check_can_reach(const Config& config);
void warn_of_unknown_users(const Config& config, std::vector<std::string>& warnings);

}  // namespace muster::server
