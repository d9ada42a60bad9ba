#pragma once

#include <span>
#include <string_view>

#include "store/database.h"

namespace muster::store {

// The SQL that takes a store from version N to N + 1, from 0 for an empty file.
[[nodiscard]] std::span<const std::string_view> migrations(const Database& database);

// An error if it is above `latest`, or the database is not muster's.
[[nodiscard]] Result<std::int64_t> format_of(Database& database, std::size_t latest);
// Reads all of an SQLite file. PostgreSQL looks after its own.
[[nodiscard]] Result<> check_intact(Database& database);

// Brings the store to the last version, in one transaction. One that is newer, or is not muster's, is
// refused and left untouched.
[[nodiscard]] Result<> migrate(Database& database, std::span<const std::string_view> steps);

}  // namespace muster::store
