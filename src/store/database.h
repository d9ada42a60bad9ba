#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "model/error.h"

struct sqlite3;
struct sqlite3_stmt;

namespace muster::store {

using Parameter = std::variant<std::nullptr_t, std::int64_t, std::string_view>;

// Valid only inside the callback that is given it.
class Row {
 public:
  explicit Row(sqlite3_stmt* statement) : statement_(statement) {}
  [[nodiscard]] std::int64_t integer(int column) const;
  [[nodiscard]] std::string_view text(int column) const;

 private:
  sqlite3_stmt* statement_;
};

// One SQLite connection, for one thread at a time. Every error is kStorage.
class Database {
 public:
  using OnRow = std::function<Result<>(const Row&)>;

  // The file must exist.
  [[nodiscard]] static Result<Database> open(const std::string& path);

  // One statement, prepared once and kept. `sql` must be a literal; values only ever travel as parameters.
  [[nodiscard]] Result<> run(const char* sql, std::initializer_list<Parameter> parameters = {},
                             const OnRow& on_row = {});

  // The first column of the first row, if there is one.
  [[nodiscard]] Result<std::optional<std::int64_t>> integer(const char* sql,
                                                            std::initializer_list<Parameter> parameters = {});

  [[nodiscard]] Result<> run_script(const std::string& sql);

  // All of `body`, synced to disk, or none of it.
  [[nodiscard]] Result<> transaction(const std::function<Result<>()>& body);

  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  struct Closer {
    void operator()(sqlite3* connection) const;
    void operator()(sqlite3_stmt* statement) const;
  };

  [[nodiscard]] std::unexpected<Error> last_error() const;

  std::string path_;
  std::unique_ptr<sqlite3, Closer> connection_;
  std::map<const char*, std::unique_ptr<sqlite3_stmt, Closer>> statements_;
};

}  // namespace muster::store
