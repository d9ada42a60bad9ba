#pragma once

#include <string_view>

#include "model/error.h"

namespace muster::format {

// Whether HOST[:PORT] is this machine's own.
[[nodiscard]] bool is_loopback_host(std::string_view authority);
// Nobody on the way can read or change what is said there: it is HTTPS, or on this machine.
[[nodiscard]] Result<> check_private_url(std::string_view url);

}  // namespace muster::format
