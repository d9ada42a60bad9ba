#pragma once

#include <string>

#include "model/error.h"
#include "store/store.h"

namespace muster::server {

// For writing. One of an earlier format is saved in the state folder before it is migrated.
[[nodiscard]] Result<store::Store> open_store(const std::string& location, const std::string& state);

}  // namespace muster::server
