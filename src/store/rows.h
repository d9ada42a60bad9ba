#pragma once

#include <cstdint>
#include <type_traits>
#include <utility>

#include "model/time.h"
#include "store/database.h"

// What the store's files write alike.
namespace muster::store {

template <class Id>
  requires std::is_enum_v<Id>
[[nodiscard]] std::int64_t number(Id id) {
  return static_cast<std::int64_t>(std::to_underlying(id));
}

[[nodiscard]] inline std::int64_t number(Instant at) { return at.time_since_epoch().count(); }

[[nodiscard]] inline Result<> write_setting(Database& database, std::string_view name,
                                            std::string_view value) {
  return database.run(
      "INSERT INTO settings VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value",
      {name, value});
}

}  // namespace muster::store
