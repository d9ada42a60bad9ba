// The only file that includes SQLite.
#include "store/database.h"

#include <fmt/core.h>
#include <sqlite3.h>

namespace muster::store {
namespace {

int bind(sqlite3_stmt* statement, int index, const Parameter& parameter) {
  if (const auto* number = std::get_if<std::int64_t>(&parameter))
    return sqlite3_bind_int64(statement, index, *number);
  if (const auto* text = std::get_if<std::string_view>(&parameter)) {
    return sqlite3_bind_text64(statement, index, text->empty() ? "" : text->data(), text->size(),
                               SQLITE_STATIC, SQLITE_UTF8);
  }
  return sqlite3_bind_null(statement, index);
}

const char* hint_for(int code) {
  switch (code) {
    case SQLITE_FULL: return "free some space on that disk";
    case SQLITE_IOERR: return "check that the disk is neither full nor failing";
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
      return "it was left as it is; restore it from a backup, or choose another folder with --state";
    default: return "";
  }
}

}  // namespace

std::int64_t Row::integer(int column) const { return sqlite3_column_int64(statement_, column); }

std::string_view Row::text(int column) const {
  const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement_, column));
  return {bytes, static_cast<std::size_t>(sqlite3_column_bytes(statement_, column))};
}

void Database::Closer::operator()(sqlite3* connection) const { sqlite3_close_v2(connection); }
void Database::Closer::operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }

Result<Database> Database::open(const std::string& path) {
  Database database;
  database.path_ = path;
  sqlite3* connection = nullptr;
  const int code =
      sqlite3_open_v2(path.c_str(), &connection, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, nullptr);
  database.connection_.reset(connection);
  if (code != SQLITE_OK) return database.last_error();
  sqlite3_busy_timeout(connection, 10'000);
  return database;
}

Result<> Database::run(const char* sql, std::initializer_list<Parameter> parameters, const OnRow& on_row) {
  auto& kept = statements_[sql];
  if (!kept) {
    sqlite3_stmt* prepared = nullptr;
    if (sqlite3_prepare_v3(connection_.get(), sql, -1, SQLITE_PREPARE_PERSISTENT, &prepared, nullptr) !=
        SQLITE_OK) {
      return last_error();
    }
    kept.reset(prepared);
  }
  // A statement that is not reset would hold its read transaction open.
  const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement(kept.get(), sqlite3_reset);
  for (int index = 1; const Parameter& parameter : parameters) {
    if (bind(statement.get(), index++, parameter) != SQLITE_OK) return last_error();
  }
  while (true) {
    const int code = sqlite3_step(statement.get());
    if (code == SQLITE_DONE) return {};
    if (code != SQLITE_ROW) return last_error();
    if (on_row) MUSTER_TRY(on_row(Row(statement.get())));
  }
}

Result<std::optional<std::int64_t>> Database::integer(const char* sql,
                                                      std::initializer_list<Parameter> parameters) {
  std::optional<std::int64_t> found;
  MUSTER_TRY(run(sql, parameters, [&](const Row& row) -> Result<> {
    if (!found) found = row.integer(0);
    return {};
  }));
  return found;
}

Result<> Database::run_script(const std::string& sql) {
  if (sqlite3_exec(connection_.get(), sql.c_str(), nullptr, nullptr, nullptr) != SQLITE_OK)
    return last_error();
  return {};
}

Result<> Database::transaction(const std::function<Result<>()>& body) {
  MUSTER_TRY(run("BEGIN IMMEDIATE"));
  Result<> result = body();
  if (result) result = run("COMMIT");
  // After some errors SQLite has rolled back by itself, and this fails harmlessly.
  if (!result) std::ignore = run("ROLLBACK");
  return result;
}

std::unexpected<Error> Database::last_error() const {
  return fail(ErrorCode::kStorage,
              fmt::format("the store '{}': {}", path_, sqlite3_errmsg(connection_.get())),
              hint_for(sqlite3_errcode(connection_.get())));
}

}  // namespace muster::store
