// The only file that includes libpq, which is loaded only by those who use it.
#include <endian.h>
#include <fmt/core.h>
#include <libpq-fe.h>
#include <poll.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <utility>
#include <vector>

#include "os/shared_library.h"
#include "store/database.h"

namespace muster::store {
namespace {

const Result<os::SharedLibrary>& libpq() {
  static const Result<os::SharedLibrary> kLibrary = os::SharedLibrary::load("libpq.so.5");
  return kLibrary;
}

// Each mention has a lambda of its own, and so looks its function up once.
#define MUSTER_PQ(name)                                                    \
  [] {                                                                     \
    static auto* const kFunction = libpq()->find<decltype(::name)>(#name); \
    return kFunction;                                                      \
  }()

constexpr Oid kBytea = 17;
constexpr Oid kBigint = 20;
constexpr int kBinary = 1;
constexpr int kMostUnanswered = 1000;

constexpr const char* kSessionSettings = R"sql(
SET search_path = muster;
SET lock_timeout = '5s';
SET tcp_keepalives_idle = 10;
SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off')sql";

struct Closer {
  void operator()(PGconn* connection) const { MUSTER_PQ(PQfinish)(connection); }
  void operator()(PGresult* result) const { MUSTER_PQ(PQclear)(result); }
};
using Answer = std::unique_ptr<PGresult, Closer>;

// Without the hints for SQLite's planner, and with $1 for ? and ?1.
std::string translated(std::string sql) {
  for (const std::string_view hint : {" CROSS", " INDEXED BY jobs_by_end"}) {
    if (const std::size_t at = sql.find(hint); at != std::string::npos) sql.erase(at, hint.size());
  }
  int unnumbered = 0;
  for (std::size_t at = 0; (at = sql.find('?', at)) != std::string::npos;) {
    const bool has_number = sql[at + 1] >= '0' && sql[at + 1] <= '9';
    sql.replace(at, 1, has_number ? "$" : fmt::format("${}", ++unnumbered));
  }
  return sql;
}

// What is between the user and the options.
std::string without_secrets(std::string_view url) {
  url = url.substr(0, url.find("password="));
  const std::size_t user_end = url.rfind('@');
  url.remove_prefix(user_end == std::string_view::npos ? url.find("//") + 2 : user_end + 1);
  return fmt::format("postgresql://{}", url.substr(0, url.find_first_of("?&")));
}

std::string first_line(const char* text) {
  const std::string_view all = text == nullptr ? "" : text;
  return std::string(all.substr(0, all.find('\n')));
}

class PostgresRow final : public Row {
 public:
  PostgresRow(const PGresult* answer, int row) : answer_(answer), row_(row) {}

  [[nodiscard]] bool is_null(int column) const override {
    return MUSTER_PQ(PQgetisnull)(answer_, row_, column) != 0;
  }
  [[nodiscard]] std::int64_t integer(int column) const override {
    std::uint64_t big_endian = 0;
    if (const std::string_view bytes = text(column); bytes.size() == sizeof big_endian)
      std::memcpy(&big_endian, bytes.data(), sizeof big_endian);
    return static_cast<std::int64_t>(be64toh(big_endian));
  }
  [[nodiscard]] std::string_view text(int column) const override {
    return {MUSTER_PQ(PQgetvalue)(answer_, row_, column),
            static_cast<std::size_t>(MUSTER_PQ(PQgetlength)(answer_, row_, column))};
  }

 private:
  const PGresult* answer_;
  int row_;
};

// Every number is a bigint, and every text a bytea, since users' text need not be UTF-8. A transaction's
// statements are pipelined, so a commit costs one round trip. Any error ends the connection, which undoes
// all.
class Postgres final : public Database {
 public:
  Postgres(std::string url, Duration patience)
      : url_(std::move(url)), name_(without_secrets(url_)), patience_(patience) {}

  // After a long wait in vain it fails at once for a while, so that the requests behind don't each wait too.
  Result<> connect() {
    const Clock::time_point began = Clock::now();
    if (began < shunned_until_) return broken(ErrorCode::kUnavailable, "it does not answer");
    Result<> connected = try_to_connect();
    if (!connected && Clock::now() - began > kShunning) shunned_until_ = Clock::now() + kShunning;
    return connected;
  }

  Result<> try_to_connect() {
    // The URL comes last, so that it can override the rest.
    const std::array<const char*, 9> keys{"connect_timeout",      "keepalives_idle",  "keepalives_interval",
                                          "keepalives_count",     "tcp_user_timeout", "application_name",
                                          "target_session_attrs", "dbname",           nullptr};
    const std::array<const char*, 9> values{"3",      "3",          "1",          "3",    "6000",
                                            "muster", "read-write", url_.c_str(), nullptr};
    const auto dial = [&] {
      connection_.reset(MUSTER_PQ(PQconnectdbParams)(keys.data(), values.data(), 1));
      return MUSTER_PQ(PQstatus)(connection_.get()) == CONNECTION_OK;
    };
    prepared_.clear();
    if (!dial()) {
      const PGPing ping = MUSTER_PQ(PQpingParams)(keys.data(), values.data(), 1);
      if (ping == PQPING_REJECT || ping == PQPING_NO_RESPONSE) return lost();
      // libpq would quote the URL, password and all.
      if (ping == PQPING_NO_ATTEMPT)
        return broken(ErrorCode::kStorage, "its URL is malformed",
                      "write it like postgresql://USER@HOST:PORT/DATABASE");
      if (!dial()) {
        return broken(ErrorCode::kStorage, first_line(MUSTER_PQ(PQerrorMessage)(connection_.get())),
                      "check the user, the password and that the database exists");
      }
    }
    MUSTER_PQ(PQsetNoticeProcessor)(connection_.get(), [](void*, const char*) {}, nullptr);
    MUSTER_PQ(PQsetnonblocking)(connection_.get(), 1);
    return run_script(kSessionSettings);
  }

  Result<> execute(const char* sql, std::span<const Parameter> parameters, const OnRow& on_row) override {
    // A connection that has been lost while it was idle shows that only when it is used.
    if (!in_transaction_ && connection_ && is_stale()) connection_.reset();
    if (!in_transaction_ && !connection_) MUSTER_TRY(connect());
    MUSTER_TRY(send(sql, parameters));
    if (in_transaction_ && !on_row && ++unanswered_ < kMostUnanswered) return {};

    const Result<Answer> answer = await_all();
    MUSTER_TRY(answer);
    for (int row = 0; on_row && *answer && row < MUSTER_PQ(PQntuples)(answer->get()); ++row)
      MUSTER_TRY(on_row(PostgresRow(answer->get(), row)));
    return {};
  }

  Result<> run_script(const std::string& sql) override {
    if (!in_transaction_ && !connection_) MUSTER_TRY(connect());
    if (unanswered_ > 0) MUSTER_TRY(await_all());
    MUSTER_PQ(PQexitPipelineMode)(connection_.get());
    if (MUSTER_PQ(PQsendQuery)(connection_.get(), sql.c_str()) == 0) return lost();
    while (true) {
      const Result<Answer> answer = next_answer();
      MUSTER_TRY(answer);
      if (!*answer) break;
    }
    MUSTER_PQ(PQenterPipelineMode)(connection_.get());
    return {};
  }

  [[nodiscard]] bool is_postgres() const override { return true; }
  [[nodiscard]] const std::string& name() const override { return name_; }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr Duration kShunning = 1s;

  Result<> within(const char* begin, const Body& body) override {
    if (!connection_ || is_stale()) MUSTER_TRY(connect());
    in_transaction_ = true;
    Result<> result = run(begin);
    if (result) result = body();
    if (result) result = run("COMMIT", {}, [](const Row&) { return Result<>(); });
    in_transaction_ = false;
    if (!result) disconnect();
    return result;
  }

  // Between statements, the server speaks only to say goodbye.
  [[nodiscard]] bool is_stale() const {
    pollfd socket{.fd = MUSTER_PQ(PQsocket)(connection_.get()), .events = POLLIN};
    return ::poll(&socket, 1, 0) != 0;
  }

  Result<> send(const char* sql, std::span<const Parameter> parameters) {
    const std::size_t count = parameters.size();
    std::vector<Oid> types(count);
    std::vector<std::uint64_t> numbers(count);
    std::vector<const char*> values(count);
    std::vector<int> lengths(count);
    for (std::size_t at = 0; at < count; ++at) {
      if (const auto* number = std::get_if<std::int64_t>(&parameters[at])) {
        numbers[at] = htobe64(*number);
        types[at] = kBigint;
        values[at] = reinterpret_cast<const char*>(&numbers[at]);
        lengths[at] = sizeof *number;
      } else if (const auto* text = std::get_if<std::string_view>(&parameters[at])) {
        types[at] = kBytea;
        values[at] = text->empty() ? "" : text->data();
        lengths[at] = static_cast<int>(text->size());
      }
    }
    PGconn* connection = connection_.get();
    const auto [entry, is_new] = prepared_.try_emplace(sql, std::to_string(prepared_.size()));
    const char* name = entry->second.c_str();
    if (is_new && MUSTER_PQ(PQsendPrepare)(connection, name, translated(sql).c_str(), static_cast<int>(count),
                                           types.data()) == 0)
      return lost();
    const std::vector<int> formats(count, kBinary);
    if (MUSTER_PQ(PQsendQueryPrepared)(connection, name, static_cast<int>(count), values.data(),
                                       lengths.data(), formats.data(), kBinary) == 0)
      return lost();
    return {};
  }

  // Returns the last statement's answer.
  Result<Answer> await_all() {
    unanswered_ = 0;
    if (MUSTER_PQ(PQpipelineSync)(connection_.get()) == 0) return lost();
    Answer last;
    while (true) {
      Result<Answer> answer = next_answer();
      MUSTER_TRY(answer);
      if (!*answer) continue;
      if (MUSTER_PQ(PQresultStatus)(answer->get()) == PGRES_PIPELINE_SYNC) return last;
      last = std::move(*answer);
    }
  }

  // Null at the end of each statement's.
  Result<Answer> next_answer() {
    PGconn* connection = connection_.get();
    while (MUSTER_PQ(PQisBusy)(connection) != 0) {
      const int unsent = MUSTER_PQ(PQflush)(connection);
      if (unsent < 0) return lost();
      if (MUSTER_PQ(PQisBusy)(connection) == 0) break;  // Flushing also reads.
      pollfd socket{.fd = MUSTER_PQ(PQsocket)(connection),
                    .events = static_cast<short>(POLLIN | (unsent > 0 ? POLLOUT : 0))};
      if (::poll(&socket, 1, static_cast<int>(patience_.count())) == 0) {
        shunned_until_ = Clock::now() + kShunning;
        return broken(ErrorCode::kUnavailable, "it does not answer");
      }
      if (MUSTER_PQ(PQconsumeInput)(connection) == 0) return lost();
    }
    Answer answer(MUSTER_PQ(PQgetResult)(connection));
    if (answer && MUSTER_PQ(PQresultStatus)(answer.get()) == PGRES_FATAL_ERROR) return refused(answer);
    if (MUSTER_PQ(PQstatus)(connection) != CONNECTION_OK) return lost();
    return answer;
  }

  std::unexpected<Error> refused(const Answer& answer) {
    const std::string state = first_line(MUSTER_PQ(PQresultErrorField)(answer.get(), PG_DIAG_SQLSTATE));
    const std::string message =
        first_line(MUSTER_PQ(PQresultErrorField)(answer.get(), PG_DIAG_MESSAGE_PRIMARY));
    if (state.empty()) return lost();
    // The connection, a shutdown, a lock, a replica, and muster's own for a server that no longer leads.
    constexpr std::array<std::string_view, 5> kPassing{"08", "57", "55P03", "25006", "MU001"};
    const bool will_pass =
        std::ranges::any_of(kPassing, [&](std::string_view start) { return state.starts_with(start); });
    return broken(will_pass ? ErrorCode::kUnavailable : ErrorCode::kStorage, message);
  }

  std::unexpected<Error> lost() {
    return broken(ErrorCode::kUnavailable, first_line(MUSTER_PQ(PQerrorMessage)(connection_.get())));
  }

  std::unexpected<Error> broken(ErrorCode code, const std::string& why, std::string hint = {}) {
    disconnect();
    return fail(code, fmt::format("the store '{}': {}", name_, why), std::move(hint));
  }

  void disconnect() {
    connection_.reset();
    unanswered_ = 0;
  }

  std::string url_;
  std::string name_;
  Duration patience_;
  std::unique_ptr<PGconn, Closer> connection_;
  std::map<const char*, std::string> prepared_;
  Clock::time_point shunned_until_;
  bool in_transaction_ = false;
  int unanswered_ = 0;
};

}  // namespace

Result<DatabasePtr> open_postgres(const std::string& url, Duration patience) {
  if (!libpq() || MUSTER_PQ(PQenterPipelineMode) == nullptr)
    return fail(ErrorCode::kSystem, "a store in PostgreSQL needs libpq 14 or later",
                "on Debian, install libpq5");
  auto database = std::make_unique<Postgres>(url, patience);
  MUSTER_TRY(database->connect());
  return database;
}

}  // namespace muster::store
