#pragma once

#include <cstdint>
#include <type_traits>
#include <utility>

#include "model/time.h"

// Strong types as SQLite's integers.
namespace muster::store {

template <class Id>
  requires std::is_enum_v<Id>
[[nodiscard]] std::int64_t number(Id id) {
  return static_cast<std::int64_t>(std::to_underlying(id));
}

[[nodiscard]] inline std::int64_t number(Instant at) { return at.time_since_epoch().count(); }

}  // namespace muster::store
