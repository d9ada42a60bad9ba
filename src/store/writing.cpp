#include <fcntl.h>
#include <fmt/core.h>

#include <utility>

#include "format/records.h"
#include "os/files.h"
#include "store/migrations.h"
#include "store/rows.h"
#include "store/store.h"

namespace muster::store {
namespace {

// Most readers need only the outline, which is small whatever the job.
Result<> write_spec(Database& database, const Job& job, Parameter retry_key) {
  JobSpec spec = job.whole_spec();
  const std::string whole = stored(spec);
  spec.env = {};
  for (TaskGroup& group : spec.groups) {
    group.command = {};
    group.script = {};
    group.arguments = {};
  }
  return database.run(
      "INSERT INTO specs VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE"
      " SET queue = excluded.queue, name = excluded.name, outline = excluded.outline, spec = excluded.spec",
      {number(job.id), number(job.owner.uid), retry_key, job.owner.name, spec.queue, spec.name, stored(spec),
       whole});
}

Result<> write_job(Database& database, const Job& job) {
  return database.run(
      "INSERT INTO jobs VALUES (?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE"
      " SET state = excluded.state, ended_ms = excluded.ended_ms, record = excluded.record",
      {number(job.id), number(job.submission()), format::name_of(job.state),
       job.end ? Parameter(number(*job.end)) : Parameter(nullptr), stored(job)});
}

Result<> write_bookings(Database& database, const std::vector<Booking>& bookings) {
  MUSTER_TRY(database.run("DELETE FROM bookings"));
  for (const Booking& booking : bookings)
    MUSTER_TRY(database.run("INSERT INTO bookings VALUES (?, ?)", {booking.name, stored(booking)}));
  return {};
}

Result<> write_learned(Database& database, const Learned& learned) {
  MUSTER_TRY(database.run("DELETE FROM usage"));
  for (const PastUsage& usage : learned.usage)
    MUSTER_TRY(database.run("INSERT INTO usage VALUES (?, ?, ?)", {usage.queue, usage.user, stored(usage)}));
  for (const RunHistory& history : learned.histories)
    MUSTER_TRY(database.run(
        R"(INSERT INTO run_times VALUES (?, ?) ON CONFLICT ("user") DO UPDATE SET record = excluded.record)",
        {history.user, stored(history)}));
  return write_setting(database, "first_in_line", to_text(learned.first_in_line.value_or(JobId{})));
}

Result<> write_changes(Database& database, const Changes& changes,
                       const std::map<JobId, std::string>& retry_keys) {
  for (const JobPtr& job : changes.submitted) {
    const auto key = retry_keys.find(job->id);
    MUSTER_TRY(
        write_spec(database, *job, key == retry_keys.end() ? Parameter(nullptr) : Parameter(key->second)));
  }
  if (!changes.submitted.empty()) MUSTER_TRY(write_setting(database, "next_job", to_text(changes.next_job)));
  for (const JobPtr& job : changes.jobs) MUSTER_TRY(write_job(database, *job));
  for (const auto& [job, attempt, step] : changes.ended_steps)
    MUSTER_TRY(
        database.run("INSERT INTO steps VALUES (?, ?, ?, ?) ON CONFLICT (job, attempt, number) DO UPDATE"
                     " SET record = excluded.record",
                     {number(job), attempt, step.number, stored(step)}));
  for (const NodePtr& node : changes.nodes)
    MUSTER_TRY(database.run(
        "INSERT INTO nodes VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET record = excluded.record",
        {node->name, stored(*node)}));
  for (const std::string& name : changes.removed_nodes)
    MUSTER_TRY(database.run("DELETE FROM nodes WHERE name = ?", {name}));
  return {};
}

Result<> write_credentials(Database& database, const Batch& batch) {
  for (const StoredToken& token : batch.new_tokens) {
    MUSTER_TRY(database.run(
        "INSERT INTO tokens VALUES (?, ?, ?, ?, ?, ?)",
        {token.id, token.hash, stored(token.user), token.note, number(token.created), stored(token.terms)}));
  }
  for (const std::string& id : batch.revoked_tokens)
    MUSTER_TRY(database.run("DELETE FROM tokens WHERE id = ?", {id}));
  for (const StoredSecret& secret : batch.secrets) {
    MUSTER_TRY(database.run("DELETE FROM secrets WHERE owner = ? AND name = ?", {secret.owner, secret.name}));
    if (!secret.sealed.empty())
      MUSTER_TRY(
          database.run("INSERT INTO secrets VALUES (?, ?, ?)", {secret.owner, secret.name, stored(secret)}));
  }
  return {};
}

// Or a restart would take longer with each day of history. Loading still reads all that is live, and a backup
// checks the whole.
bool is_quick_to_check(Database& file) {
  constexpr std::int64_t kMostBytes = std::int64_t{256} << 20;
  const auto size = file.integer("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size");
  return size.value_or(0) <= kMostBytes;
}

}  // namespace

Result<Store> Store::open_for_writing(const std::string& location) {
  const bool is_file = !is_postgres_url(location);
  // Made here for its mode, which SQLite passes on to its log: the store holds secrets and environments.
  if (is_file && !os::exists(location)) {
    if (const Result<os::Fd> file = os::open_file(location, O_WRONLY | O_CREAT, 0600); !file)
      return fail(ErrorCode::kStorage, "there is no store, and none can be made: " + file.error().message);
  }
  Result<DatabasePtr> opened = is_file ? open_sqlite(location) : open_postgres(location, kPatience);
  MUSTER_TRY(opened);
  Database& database = **opened;
  if (is_file && is_quick_to_check(database)) MUSTER_TRY(check_intact(database));
  MUSTER_TRY(migrate(database, migrations(database)));
  // Debian's SQLite overwrites deleted rows by default, which doubles the writes of each update.
  if (is_file)
    MUSTER_TRY(database.run_script(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = FAST;"
        "PRAGMA wal_autocheckpoint = 4000; PRAGMA cache_size = -8192"));
  Store store(std::move(*opened));
  if (is_file) MUSTER_TRY(store.catch_ledger_up());
  return store;
}

Result<> Store::commit(const Batch& batch) {
  return write([&]() -> Result<> {
    MUSTER_TRY(write_changes(*database_, batch.changes, batch.retry_keys));
    if (batch.changes.bookings) MUSTER_TRY(write_bookings(*database_, *batch.changes.bookings));
    if (batch.learned) MUSTER_TRY(write_learned(*database_, *batch.learned));
    for (const auto& [task, tail] : batch.tails) {
      MUSTER_TRY(database_->run(
          "INSERT INTO tails VALUES (?, ?, ?, ?, ?, CAST(? AS BLOB)) ON CONFLICT (job, attempt, rank, stream)"
          " DO UPDATE SET start = excluded.start, text = excluded.text",
          {number(task.job), task.attempt, task.rank, format::name_of(tail.stream), tail.offset, tail.text}));
    }
    MUSTER_TRY(write_credentials(*database_, batch));
    for (const auto& [name, value] : batch.settings) MUSTER_TRY(write_setting(*database_, name, value));
    MUSTER_TRY(write_workflows(batch));
    MUSTER_TRY(write_reach(batch));
    MUSTER_TRY(append_usage(batch));
    return append_audit(batch.audit);
  });
}

Result<> Store::save(const Settings& settings) {
  return write([&]() -> Result<> {
    for (const auto& [name, value] : settings) MUSTER_TRY(write_setting(*database_, name, value));
    return {};
  });
}

Result<std::int64_t> Store::prune(Instant cutoff, std::int64_t most) {
  std::vector<std::int64_t> old;
  MUSTER_TRY(database_->run("SELECT id FROM jobs WHERE ended_ms < ? ORDER BY ended_ms LIMIT ?",
                            {number(cutoff), most}, [&](const Row& row) -> Result<> {
                              old.push_back(row.integer(0));
                              return {};
                            }));
  if (old.empty()) return 0;
  MUSTER_TRY(write([&]() -> Result<> {
    for (const std::int64_t id : old) {
      MUSTER_TRY(database_->run("DELETE FROM jobs WHERE id = ?", {id}));
      MUSTER_TRY(database_->run("DELETE FROM tails WHERE job = ?", {id}));
      MUSTER_TRY(database_->run("DELETE FROM steps WHERE job = ?", {id}));
      MUSTER_TRY(database_->run("DELETE FROM charts WHERE job = ?", {id}));
      MUSTER_TRY(database_->run("DELETE FROM specs WHERE id = ?", {id}));
    }
    return {};
  }));
  return std::ssize(old);
}

Result<> Store::probe() {
  // A checkpoint lets the log start over, which may be all the room that is needed.
  if (!is_shared()) std::ignore = database_->run("PRAGMA wal_checkpoint(PASSIVE)");
  MUSTER_TRY(save({{"probe", std::string(std::size_t{256} << 10, 'x')}}));
  return write([this] { return database_->run("DELETE FROM settings WHERE name = 'probe'"); });
}

}  // namespace muster::store
