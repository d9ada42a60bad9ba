#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <type_traits>
#include <utility>

#include "format/codec.h"
#include "model/time.h"
#include "store/database.h"

// What the store's files read and write alike.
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

template <class T>
std::string stored(const T& value) {
  return format::to_json(value, format::JsonWriter::Style::kExact);
}

// Both require that the row's first column names the record.
[[nodiscard]] inline std::unexpected<Error> damaged(const Row& row, std::string_view what, const Error& how) {
  return fail(ErrorCode::kStorage,
              fmt::format("the store's record of {} {} is damaged: {}", what, row.text(0), how.message),
              kLeftDamaged);
}

template <class T>
Result<T> restored(const Row& row, int column, std::string_view what) {
  Result<T> value = format::from_json<T>(row.text(column));
  if (value) return value;
  return damaged(row, what, value.error());
}

}  // namespace muster::store
