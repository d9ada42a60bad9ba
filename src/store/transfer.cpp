#include "store/transfer.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <deque>
#include <vector>

#include "format/units.h"
#include "os/files.h"
#include "os/process.h"
#include "os/random.h"
#include "store/migrations.h"
#include "store/store.h"

namespace muster::store {
namespace {

constexpr Duration kPatience = 5min;
constexpr std::int64_t kAnHour = Duration(1h).count();

struct Table {
  const char* name;
  std::string_view types;  // A letter for each column: an integer or a text.
  const char* select;
  const char* insert;
  const char* next_id = nullptr;  // For those that are too large to read at once.
  std::int64_t ids_at_once = 200;
};

constexpr std::array kTables{
    Table{"settings", "tt", "SELECT name, value FROM settings", "INSERT INTO settings VALUES (?, ?)"},
    Table{"specs", "iitttttt", "SELECT * FROM specs WHERE id >= ? AND id < ?",
          "INSERT INTO specs VALUES (?, ?, ?, ?, ?, ?, ?, ?)", "SELECT min(id) FROM specs WHERE id >= ?"},
    Table{"jobs", "iitit", "SELECT * FROM jobs WHERE id >= ? AND id < ?",
          "INSERT INTO jobs VALUES (?, ?, ?, ?, ?)", "SELECT min(id) FROM jobs WHERE id >= ?"},
    Table{"tails", "iiitit", "SELECT * FROM tails WHERE job >= ? AND job < ?",
          "INSERT INTO tails VALUES (?, ?, ?, ?, ?, CAST(? AS BLOB))",
          "SELECT min(job) FROM tails WHERE job >= ?"},
    Table{"steps", "iiit", "SELECT * FROM steps WHERE job >= ? AND job < ?",
          "INSERT INTO steps VALUES (?, ?, ?, ?)", "SELECT min(job) FROM steps WHERE job >= ?"},
    Table{"nodes", "tt", "SELECT * FROM nodes", "INSERT INTO nodes VALUES (?, ?)"},
    Table{"bookings", "tt", "SELECT * FROM bookings ORDER BY rowid", "INSERT INTO bookings VALUES (?, ?)"},
    Table{"usage", "ttt", "SELECT * FROM usage ORDER BY rowid", "INSERT INTO usage VALUES (?, ?, ?)"},
    Table{"run_times", "tt", "SELECT * FROM run_times", "INSERT INTO run_times VALUES (?, ?)"},
    Table{"tokens", "ttttit", "SELECT * FROM tokens", "INSERT INTO tokens VALUES (?, ?, ?, ?, ?, ?)"},
    Table{"secrets", "ttt", "SELECT * FROM secrets", "INSERT INTO secrets VALUES (?, ?, ?)"},
    Table{"ledger", "iiiittttiiiit", "SELECT * FROM ledger WHERE end_ms >= ? AND end_ms < ?",
          "INSERT INTO ledger VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
          "SELECT min(end_ms) FROM ledger WHERE end_ms >= ?", kAnHour},
    Table{"spending", "tttt", "SELECT * FROM spending", "INSERT INTO spending VALUES (?, ?, ?, ?)"},
    Table{"charts", "iit", "SELECT * FROM charts WHERE job >= ? AND job < ?",
          "INSERT INTO charts VALUES (?, ?, ?)", "SELECT min(job) FROM charts WHERE job >= ?"},
    Table{"samples", "tit", "SELECT * FROM samples WHERE time_ms >= ? AND time_ms < ?",
          "INSERT INTO samples VALUES (?, ?, ?)", "SELECT min(time_ms) FROM samples WHERE time_ms >= ?",
          kAnHour},
    Table{"services", "tt", "SELECT * FROM services", "INSERT INTO services VALUES (?, ?)"},
    Table{"schedules", "tt", "SELECT * FROM schedules", "INSERT INTO schedules VALUES (?, ?)"},
    Table{"pipelines", "iit", "SELECT * FROM pipelines WHERE id >= ? AND id < ?",
          "INSERT INTO pipelines VALUES (?, ?, ?)", "SELECT min(id) FROM pipelines WHERE id >= ?"},
    Table{"pipeline_specs", "it", "SELECT * FROM pipeline_specs WHERE id >= ? AND id < ?",
          "INSERT INTO pipeline_specs VALUES (?, ?)", "SELECT min(id) FROM pipeline_specs WHERE id >= ?"},
    Table{"code", "iitiit", "SELECT * FROM code WHERE number >= ? AND number < ?",
          "INSERT INTO code VALUES (?, ?, ?, ?, ?, CAST(? AS BLOB))",
          "SELECT min(number) FROM code WHERE number >= ?", 1},
    Table{"grid", "iiii", "SELECT * FROM grid", "INSERT INTO grid VALUES (?, ?, ?, ?)"},
    Table{"rentals", "ttiii", "SELECT * FROM rentals", "INSERT INTO rentals VALUES (?, ?, ?, ?, ?)"},
    Table{"dispatches", "itit", "SELECT * FROM dispatches", "INSERT INTO dispatches VALUES (?, ?, ?, ?)"},
    Table{"audit", "iittt", "SELECT * FROM audit WHERE number >= ? AND number < ?",
          "INSERT INTO audit VALUES (?, ?, ?, ?, ?)", "SELECT min(number) FROM audit WHERE number >= ?"}};

Result<> copy(const Table& table, Database& from, Database& to) {
  const Database::OnRow insert = [&](const Row& row) {
    std::vector<Parameter> values(table.types.size());
    for (int column = 0; column < std::ssize(values); ++column) {
      if (!row.is_null(column))
        values[column] =
            table.types[column] == 'i' ? Parameter(row.integer(column)) : Parameter(row.text(column));
    }
    return to.execute(table.insert, values, {});
  };
  MUSTER_TRY(to.run_script(fmt::format("DELETE FROM {}", table.name)));
  if (table.next_id == nullptr) return from.run(table.select, {}, insert);
  for (std::int64_t done = 0;;) {
    const auto first = from.integer(table.next_id, {done});
    MUSTER_TRY(first);
    if (!*first) return {};
    done = **first + table.ids_at_once;
    MUSTER_TRY(from.run(table.select, {**first, done}, insert));
  }
}

Result<> copy_all(Database& from, Database& to) {
  return from.snapshot([&]() -> Result<> {
    for (const Table& table : kTables) MUSTER_TRY(copy(table, from, to));
    return {};
  });
}

// Into SQLite of the same format, which may lack later tables and their later columns. A connection knows a
// statement by its address, so `statements` must outlive `to`.
Result<> copy_what_it_has(Database& from, Database& to, std::deque<std::string>& statements) {
  return from.snapshot([&]() -> Result<> {
    for (Table table : kTables) {
      const auto columns = to.integer("SELECT count(*) FROM pragma_table_info(?)", {table.name});
      MUSTER_TRY(columns);
      table.types = table.types.substr(0, columns->value_or(0));
      if (table.types.empty()) continue;
      std::string& insert = statements.emplace_back(table.insert);
      while (std::ranges::count(insert, '?') > std::ssize(table.types)) insert.erase(insert.rfind(", ?"), 3);
      table.insert = insert.c_str();
      MUSTER_TRY(copy(table, from, to));
    }
    return {};
  });
}

// An empty file that only we can read. It is removed in the end, with whatever SQLite has put beside it.
class Scratch {
 public:
  explicit Scratch(const std::string& stem) : path_(fmt::format("{}.{}.tmp", stem, os::random_hex(4))) {}
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    for (const char* ending : {"", "-wal", "-shm", "-journal"}) ::unlink((path_ + ending).c_str());
  }

  [[nodiscard]] Result<> make() const {
    MUSTER_TRY(os::open_file(path_, O_WRONLY | O_CREAT | O_EXCL, 0600));
    return {};
  }
  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  std::string path_;
};

Result<> sync(const std::string& path) {
  const Result<os::Fd> file = os::open_file(path, O_RDONLY);
  MUSTER_TRY(file);
  if (::fsync(file->get()) != 0) return os::cannot("sync", path);
  return {};
}

Result<Contents> contents_of(Database& database) {
  Contents contents;
  MUSTER_TRY(database.run(
      "SELECT (SELECT value FROM settings WHERE name = 'cluster'), count(*), count(ended_ms) FROM jobs", {},
      [&](const Row& row) -> Result<> {
        contents = {.cluster = std::string(row.text(0)),
                    .jobs = row.integer(1),
                    .live_jobs = row.integer(1) - row.integer(2)};
        return {};
      }));
  return contents;
}

// Leaves the source as it is. The copy has its format, so that the muster that wrote it can read that.
Result<Contents> duplicate(const std::string& location, const Scratch& scratch) {
  if (!is_postgres_url(location) && !os::exists(location))
    return fail(ErrorCode::kNotFound, fmt::format("there is no store at '{}'", location));
  const Result<DatabasePtr> opened =
      is_postgres_url(location) ? open_postgres(location, kPatience) : open_sqlite(location);
  MUSTER_TRY(opened);
  Database& source = **opened;
  const Result<std::int64_t> version = format_of(source, migrations(source).size());
  MUSTER_TRY(version);
  const auto is_empty = fail(ErrorCode::kNotFound, fmt::format("'{}' holds no cluster", source.name()));
  if (*version == 0) return is_empty;
  MUSTER_TRY(check_intact(source));

  MUSTER_TRY(scratch.make());
  if (!source.is_postgres()) MUSTER_TRY(source.run("VACUUM INTO ?", {scratch.path()}));
  std::deque<std::string> statements;
  const Result<DatabasePtr> target = open_sqlite(scratch.path());
  MUSTER_TRY(target);
  if (source.is_postgres()) {
    MUSTER_TRY(migrate(**target, migrations(**target).first(*version)));
    MUSTER_TRY((*target)->transaction([&] { return copy_what_it_has(source, **target, statements); }));
  }
  Result<Contents> contents = contents_of(**target);
  if (contents && contents->cluster.empty()) return is_empty;
  if (contents) contents->store = source.name();
  return contents;
}

std::int64_t number_in(const Settings& settings, const std::string& name) {
  const auto found = settings.find(name);
  return found == settings.end() ? 0 : format::parse_integer(found->second, 0, INT64_MAX - 1).value_or(0);
}

}  // namespace

class Transfer {
 public:
  static Result<> replace(Store& backup, Store& target, bool may_replace) {
    Database& to = *target.database_;
    const Result<Settings> theirs = backup.settings();
    MUSTER_TRY(theirs);
    return to.transaction([&]() -> Result<> {
      Result<Settings> ours = target.settings();
      MUSTER_TRY(ours);
      if (ours->contains("cluster") && !may_replace) {
        return fail(ErrorCode::kConflict, fmt::format("'{}' holds a cluster already", to.name()),
                    "with --replace, all that it holds is lost; `muster backup` can save it first");
      }
      const Result<std::int64_t> epoch = depose(target, number_in(*theirs, "epoch"));
      MUSTER_TRY(epoch);
      ours = target.settings();  // The leader may have taken more jobs until now.
      MUSTER_TRY(ours);
      MUSTER_TRY(copy_all(*backup.database_, to));
      // Users have been told the ids of the jobs since the backup.
      const bool is_same = (*ours)["cluster"] == theirs->at("cluster");
      const std::int64_t next_job =
          std::max(number_in(*theirs, "next_job"), is_same ? number_in(*ours, "next_job") : 0);
      MUSTER_TRY(to.run("DELETE FROM settings WHERE name IN ('epoch', 'next_job')"));
      return to.run("INSERT INTO settings VALUES ('epoch', ?), ('next_job', ?)",
                    {std::to_string(*epoch), std::to_string(next_job)});
    });
  }

 private:
  // Begins an epoch that no server has.
  static Result<std::int64_t> depose(Store& store, std::int64_t at_least) {
    const Result<std::int64_t> present = store.stored_epoch();
    MUSTER_TRY(present);
    const std::int64_t epoch = std::max(*present, at_least) + 1;
    if (!store.is_shared()) return epoch;
    MUSTER_TRY(store.cut_off(*present));
    const auto begun = store.database_->integer(
        "UPDATE leader SET epoch = greatest(epoch + 1, ?), holder = '', address = '', good_until = 'epoch' "
        "RETURNING epoch",
        {epoch});
    MUSTER_TRY(begun);
    return begun->value_or(epoch);
  }
};

Result<Contents> back_up(const std::string& location, const std::string& file, bool may_replace) {
  if (os::exists(file + "-wal"))
    return fail(ErrorCode::kConflict, fmt::format("'{}' is a server's own store", file),
                "choose another name");
  if (os::exists(file) && !may_replace)
    return fail(ErrorCode::kConflict, fmt::format("'{}' exists", file),
                "choose another name, or add --replace");
  const Scratch scratch(file);
  Result<Contents> contents = duplicate(location, scratch);
  MUSTER_TRY(contents);
  MUSTER_TRY(sync(scratch.path()));
  if (std::rename(scratch.path().c_str(), file.c_str()) != 0) return os::cannot("make", file);
  MUSTER_TRY(sync(os::parent_of(file)));
  return contents;
}

Result<std::optional<std::string>> back_up_before_migrating(const std::string& location,
                                                            const std::string& folder) {
  constexpr Duration kLikeAServer = 10s;
  const bool is_file = !is_postgres_url(location);
  if (is_file && !os::exists(location)) return std::nullopt;
  const Result<DatabasePtr> store = is_file ? open_sqlite(location) : open_postgres(location, kLikeAServer);
  MUSTER_TRY(store);
  const std::span<const std::string_view> steps = migrations(**store);
  const Result<std::int64_t> version = format_of(**store, steps.size());
  MUSTER_TRY(version);
  if (*version == 0 || *version == std::ssize(steps)) return std::nullopt;

  const Result<Contents> contents = contents_of(**store);
  MUSTER_TRY(contents);
  if (contents->cluster.empty()) return std::nullopt;  // No server has ever led it.

  std::string file = fmt::format("{}/muster-format-{}.db", folder, *version);
  const Result<Contents> saved = back_up(location, file, /*may_replace=*/true);
  if (saved) return file;
  return fail(
      saved.error().code,
      fmt::format("the store was not migrated, since it could not be saved to '{}' first: {}", file,
                  saved.error().message),
      "make room there; or save it elsewhere with `muster backup`, and start with MUSTER_NO_BACKUP=1");
}

Result<Contents> restore(const std::string& file, const std::string& location, bool may_replace) {
  // It is migrated and tried in a copy.
  const std::string temporary = os::variable("TMPDIR");
  const Scratch scratch((temporary.empty() ? "/var/tmp" : temporary) + "/muster-restore");
  Result<Contents> contents = duplicate(file, scratch);
  if (!contents && contents.error().code == ErrorCode::kStorage)
    contents.error().hint = "nothing was changed; try another backup";
  MUSTER_TRY(contents);
  Result<Store> backup = Store::open_for_writing(scratch.path());
  MUSTER_TRY(backup);
  MUSTER_TRY(backup->load());

  Result<Store> target = Store::open_for_writing(location);
  MUSTER_TRY(target);
  MUSTER_TRY(Transfer::replace(*backup, *target, may_replace));
  contents->store = target->name();
  return contents;
}

}  // namespace muster::store
