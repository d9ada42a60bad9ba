// The only file that includes SQLite.
#include <fmt/core.h>
#include <sqlite3.h>

#include <map>
#include <tuple>
#include <utility>

#include "store/database.h"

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
    case SQLITE_NOTADB: return kLeftDamaged;
    default: return "";
  }
}

class SqliteRow final : public Row {
 public:
  explicit SqliteRow(sqlite3_stmt* statement) : statement_(statement) {}

  [[nodiscard]] bool is_null(int column) const override {
    return sqlite3_column_type(statement_, column) == SQLITE_NULL;
  }
  [[nodiscard]] std::int64_t integer(int column) const override {
    return sqlite3_column_int64(statement_, column);
  }
  [[nodiscard]] std::string_view text(int column) const override {
    const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement_, column));
    return {bytes, static_cast<std::size_t>(sqlite3_column_bytes(statement_, column))};
  }

 private:
  sqlite3_stmt* statement_;
};

class Sqlite final : public Database {
 public:
  explicit Sqlite(std::string path) : path_(std::move(path)) {}
  Sqlite(const Sqlite&) = delete;
  Sqlite& operator=(const Sqlite&) = delete;
  // SQLite does so only for the last connection. Whoever copies a stopped server's file expects it whole.
  ~Sqlite() override {
    if (folds_) sqlite3_wal_checkpoint(connection_.get(), nullptr);
  }

  Result<> open() {
    sqlite3* connection = nullptr;
    const int code =
        sqlite3_open_v2(path_.c_str(), &connection, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, nullptr);
    connection_.reset(connection);
    if (code != SQLITE_OK) return last_error();
    sqlite3_busy_timeout(connection, 10'000);
    fold_log_on_close(false);
    return {};
  }

  Result<> execute(const char* sql, std::span<const Parameter> parameters, const OnRow& on_row) override {
    auto& kept = statements_[sql];
    if (!kept) {
      sqlite3_stmt* prepared = nullptr;
      if (sqlite3_prepare_v3(connection_.get(), sql, -1, SQLITE_PREPARE_PERSISTENT, &prepared, nullptr) !=
          SQLITE_OK)
        return last_error();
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
      if (on_row) MUSTER_TRY(on_row(SqliteRow(statement.get())));
    }
  }

  Result<> run_script(const std::string& sql) override {
    if (sqlite3_exec(connection_.get(), sql.c_str(), nullptr, nullptr, nullptr) != SQLITE_OK)
      return last_error();
    return {};
  }

  [[nodiscard]] bool is_postgres() const override { return false; }
  [[nodiscard]] const std::string& name() const override { return path_; }

 private:
  struct Closer {
    void operator()(sqlite3* connection) const { sqlite3_close_v2(connection); }
    void operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }
  };

  Result<> within(const char* begin, const Body& body) override {
    MUSTER_TRY(run(begin));
    const bool writes = sqlite3_txn_state(connection_.get(), nullptr) == SQLITE_TXN_WRITE;
    Result<> result = body();
    if (result) result = run("COMMIT");
    // After some errors SQLite has rolled back by itself, and this fails harmlessly.
    if (!result) std::ignore = run("ROLLBACK");
    if (result && writes) fold_log_on_close(true);
    return result;
  }

  // Only once we have written to it, since folding the log in changes the file.
  void fold_log_on_close(bool folds) {
    folds_ = folds;
    sqlite3_db_config(connection_.get(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, folds ? 0 : 1, nullptr);
  }

  [[nodiscard]] std::unexpected<Error> last_error() const {
    return fail(ErrorCode::kStorage,
                fmt::format("the store '{}': {}", path_, sqlite3_errmsg(connection_.get())),
                hint_for(sqlite3_errcode(connection_.get())));
  }

  std::string path_;
  bool folds_ = false;
  std::unique_ptr<sqlite3, Closer> connection_;
  std::map<const char*, std::unique_ptr<sqlite3_stmt, Closer>> statements_;
};

}  // namespace

Result<DatabasePtr> open_sqlite(const std::string& path) {
  auto database = std::make_unique<Sqlite>(path);
  MUSTER_TRY(database->open());
  return database;
}

}  // namespace muster::store
