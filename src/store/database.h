#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>

#include "model/error.h"
#include "model/time.h"

namespace muster::store {

using Parameter = std::variant<std::nullptr_t, std::int64_t, std::string_view>;

// Valid only inside the callback that is given it.
class Row {
 public:
  virtual ~Row() = default;
  [[nodiscard]] virtual bool is_null(int column) const = 0;
  [[nodiscard]] virtual std::int64_t integer(int column) const = 0;
  [[nodiscard]] virtual std::string_view text(int column) const = 0;
};

// One connection, for one thread at a time. Statements are written for SQLite, in words that PostgreSQL
// understands too. An error is kUnavailable if the database is out of reach, and else kStorage.
class Database {
 public:
  using OnRow = std::function<Result<>(const Row&)>;
  using Body = std::function<Result<>()>;

  virtual ~Database() = default;

  // One statement, prepared once and kept. `sql` must be a literal; values only ever travel as parameters.
  // Inside a transaction, the failure of one without `on_row` may be told only by a later call.
  [[nodiscard]] virtual Result<> execute(const char* sql, std::span<const Parameter> parameters,
                                         const OnRow& on_row) = 0;
  [[nodiscard]] Result<> run(const char* sql, std::initializer_list<Parameter> parameters = {},
                             const OnRow& on_row = {}) {
    return execute(sql, parameters, on_row);
  }
  // The first column of the first row, unless there is none or it is null.
  [[nodiscard]] Result<std::optional<std::int64_t>> integer(const char* sql,
                                                            std::initializer_list<Parameter> parameters = {});
  [[nodiscard]] virtual Result<> run_script(const std::string& sql) = 0;

  // All of `body`, synced to disk, or none of it. After kUnavailable, it is not known which.
  [[nodiscard]] Result<> transaction(const Body& body) {
    return within(is_postgres() ? "BEGIN" : "BEGIN IMMEDIATE", body);
  }
  // All that `body` reads is of one instant.
  [[nodiscard]] Result<> snapshot(const Body& body) {
    return within(is_postgres() ? "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY" : "BEGIN", body);
  }

  [[nodiscard]] virtual bool is_postgres() const = 0;
  // For messages, and so without a password.
  [[nodiscard]] virtual const std::string& name() const = 0;

 private:
  [[nodiscard]] virtual Result<> within(const char* begin, const Body& body) = 0;
};

using DatabasePtr = std::unique_ptr<Database>;

inline constexpr const char* kLeftDamaged =
    "it was left as it is; move it aside and run `muster restore` with a backup, or choose another folder "
    "with --state";

[[nodiscard]] bool is_postgres_url(std::string_view location);
// The file must exist. If it is damaged or not muster's, closing it leaves it as it is.
[[nodiscard]] Result<DatabasePtr> open_sqlite(const std::string& path);
// Gives up on an answer after `patience` of silence, and connects again when it is next used.
[[nodiscard]] Result<DatabasePtr> open_postgres(const std::string& url, Duration patience);

}  // namespace muster::store
