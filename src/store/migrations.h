#pragma once

#include <span>
#include <string_view>

#include "store/database.h"

namespace muster::store {

// The SQL that takes a store from version N to N + 1, from 0 for an empty file.
[[nodiscard]] std::span<const std::string_view> migrations();

// Brings the store to the last version, in one transaction. One that is newer, or is not muster's, is
// refused and left untouched.
[[nodiscard]] Result<> migrate(Database& database, std::span<const std::string_view> steps);

}  // namespace muster::store
