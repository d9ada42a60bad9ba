#include "store/migrations.h"

#include <fmt/core.h>

#include <array>
#include <utility>

namespace muster::store {
namespace {

constexpr std::int64_t kApplicationId = 0x6D757374;  // "must"

// Append only: a released step is never edited. Records are JSON, so a new field with a default needs no
// step.
constexpr std::array<std::string_view, 7> kSqliteSteps{
    R"sql(
CREATE TABLE settings (name TEXT PRIMARY KEY, value NOT NULL) WITHOUT ROWID;

-- Written once for each submission. The elements of an array share their array's.
CREATE TABLE specs (
  id INTEGER PRIMARY KEY,
  uid INTEGER NOT NULL,
  retry_key TEXT,
  user TEXT NOT NULL,
  queue TEXT NOT NULL,
  name TEXT NOT NULL,
  outline TEXT NOT NULL,  -- The spec without its environment and its programs.
  spec TEXT NOT NULL
);
CREATE UNIQUE INDEX specs_by_retry_key ON specs (uid, retry_key) WHERE retry_key IS NOT NULL;

CREATE TABLE jobs (
  id INTEGER PRIMARY KEY,
  spec INTEGER NOT NULL,
  state TEXT NOT NULL,
  ended_ms INTEGER,
  record TEXT NOT NULL
);
CREATE INDEX jobs_by_end ON jobs (ended_ms);

CREATE TABLE tails (
  job INTEGER NOT NULL,
  attempt INTEGER NOT NULL,
  rank INTEGER NOT NULL,
  stream TEXT NOT NULL,
  start INTEGER NOT NULL,
  text BLOB NOT NULL,
  PRIMARY KEY (job, attempt, rank, stream)
);

CREATE TABLE nodes (name TEXT PRIMARY KEY, record TEXT NOT NULL);

CREATE TABLE bookings (name TEXT PRIMARY KEY, record TEXT NOT NULL);
CREATE TABLE usage (queue TEXT NOT NULL, user TEXT NOT NULL, record TEXT NOT NULL, PRIMARY KEY (queue, user));
CREATE TABLE run_times (user TEXT PRIMARY KEY, record TEXT NOT NULL);

CREATE TABLE tokens (
  id TEXT PRIMARY KEY,
  hash TEXT NOT NULL,
  user TEXT NOT NULL,
  note TEXT NOT NULL,
  created_ms INTEGER NOT NULL
);
)sql",
    R"sql(
-- Those that have ended. Live ones are in their job's record.
CREATE TABLE steps (
  job INTEGER NOT NULL,
  attempt INTEGER NOT NULL,
  number INTEGER NOT NULL,
  record TEXT NOT NULL,
  PRIMARY KEY (job, attempt, number)
) WITHOUT ROWID;

-- What a job waits for was a list of ids.
UPDATE jobs
SET record = json_set(record, '$.waiting_for',
                      (SELECT json_group_array(json_object('job', value)) FROM json_each(record, '$.waiting_for')))
WHERE json_array_length(record, '$.waiting_for') > 0;
)sql", "-- Records may name faults of GPUs and failed checks, which an earlier muster could not read.",
    R"sql(
ALTER TABLE tokens ADD COLUMN terms TEXT NOT NULL DEFAULT '{}';
CREATE TABLE secrets (owner TEXT NOT NULL, name TEXT NOT NULL, record TEXT NOT NULL, PRIMARY KEY (owner, name));
CREATE TABLE audit (
  number INTEGER PRIMARY KEY,
  time_ms INTEGER NOT NULL,
  record TEXT NOT NULL,
  previous TEXT NOT NULL,
  hash TEXT NOT NULL
);

CREATE TABLE ledger (
  kind INTEGER NOT NULL,
  job INTEGER NOT NULL,
  start_ms INTEGER NOT NULL,
  end_ms INTEGER NOT NULL,
  user TEXT NOT NULL,
  queue TEXT NOT NULL,
  project TEXT NOT NULL,
  gpu_type TEXT NOT NULL,
  micro_gpus INTEGER NOT NULL,
  milli_cpus INTEGER NOT NULL,
  busy_micro_gpus INTEGER NOT NULL,
  milliwatts INTEGER NOT NULL
);
CREATE INDEX ledger_by_end ON ledger (end_ms);
INSERT INTO settings SELECT 'ledger_is_behind', 'yes' WHERE EXISTS (SELECT 1 FROM jobs);
CREATE TABLE spending (
  queue TEXT NOT NULL, user TEXT NOT NULL, gpu_type TEXT NOT NULL, record TEXT NOT NULL, PRIMARY KEY (queue, user, gpu_type)
) WITHOUT ROWID;
CREATE TABLE charts (job INTEGER NOT NULL, attempt INTEGER NOT NULL, record TEXT NOT NULL);
CREATE INDEX charts_by_job ON charts (job);
CREATE TABLE samples (queue TEXT NOT NULL, time_ms INTEGER NOT NULL, record TEXT NOT NULL);
CREATE INDEX samples_by_queue ON samples (queue, time_ms);
CREATE INDEX samples_by_time ON samples (time_ms);
)sql",
    R"sql(
  CREATE TABLE services (name TEXT PRIMARY KEY, record TEXT NOT NULL);
  CREATE TABLE schedules (name TEXT PRIMARY KEY, record TEXT NOT NULL);
  CREATE TABLE pipelines (id INTEGER PRIMARY KEY, ended_ms INTEGER, record TEXT NOT NULL);
  CREATE INDEX pipelines_by_end ON pipelines (ended_ms);
  CREATE TABLE pipeline_specs (id INTEGER PRIMARY KEY, spec TEXT NOT NULL);

  -- Folders that users have shipped, as .tar.gz.
  CREATE TABLE code (
    number INTEGER PRIMARY KEY, uid INTEGER NOT NULL, digest TEXT NOT NULL, used_ms INTEGER NOT NULL,
    size INTEGER NOT NULL, archive BLOB NOT NULL
  );
  CREATE UNIQUE INDEX code_by_digest ON code (uid, digest);
)sql",
    R"sql(
ALTER TABLE ledger ADD COLUMN pool TEXT NOT NULL DEFAULT '';
-- Carbon intensities and prices of power.
CREATE TABLE grid (
  aim INTEGER NOT NULL, from_ms INTEGER NOT NULL, until_ms INTEGER NOT NULL, millionths INTEGER NOT NULL,
  PRIMARY KEY (aim, from_ms)
) WITHOUT ROWID;
CREATE INDEX grid_by_end ON grid (until_ms);
-- Jobs that were given to peers.
CREATE TABLE dispatches (
  uid INTEGER NOT NULL, retry_key TEXT NOT NULL, settled_ms INTEGER, record TEXT NOT NULL, PRIMARY KEY (uid, retry_key)
);
CREATE INDEX dispatches_by_end ON dispatches (settled_ms);
)sql",
    R"sql(
-- The pools' machines that are gone.
CREATE TABLE rentals (
  pool TEXT NOT NULL, node TEXT NOT NULL, from_ms INTEGER NOT NULL, until_ms INTEGER NOT NULL,
  price_millionths INTEGER NOT NULL
);
CREATE INDEX rentals_by_end ON rentals (until_ms);
)sql"};

// Its formats are numbered as SQLite's, so that one can be copied to the other. It begins with the third.
constexpr std::array<std::string_view, 7> kPostgresSteps{"",     "", R"sql(
CREATE SCHEMA IF NOT EXISTS muster;
CREATE TABLE format (version bigint NOT NULL);
INSERT INTO format VALUES (0);

-- SQLite's words.
CREATE DOMAIN blob AS bytea;
CREATE FUNCTION instr(whole bytea, part bytea) RETURNS integer IMMUTABLE LANGUAGE sql AS 'SELECT position(part IN whole)';

CREATE TABLE settings (name bytea PRIMARY KEY, value bytea NOT NULL);
CREATE TABLE specs (
  id bigint PRIMARY KEY, uid bigint NOT NULL, retry_key bytea, "user" bytea NOT NULL, queue bytea NOT NULL,
  name bytea NOT NULL, outline bytea NOT NULL, spec bytea NOT NULL
);
CREATE UNIQUE INDEX specs_by_retry_key ON specs (uid, retry_key) WHERE retry_key IS NOT NULL;
CREATE TABLE jobs (id bigint PRIMARY KEY, spec bigint NOT NULL, state bytea NOT NULL, ended_ms bigint, record bytea NOT NULL);
CREATE INDEX jobs_by_end ON jobs (ended_ms);
CREATE TABLE tails (
  job bigint, attempt bigint, rank bigint, stream bytea, start bigint NOT NULL, text bytea NOT NULL,
  PRIMARY KEY (job, attempt, rank, stream)
);
CREATE TABLE steps (job bigint, attempt bigint, number bigint, record bytea NOT NULL, PRIMARY KEY (job, attempt, number));
CREATE TABLE nodes (name bytea PRIMARY KEY, record bytea NOT NULL);
CREATE TABLE bookings (name bytea PRIMARY KEY, record bytea NOT NULL, rowid bigserial);
CREATE TABLE usage (queue bytea, "user" bytea, record bytea NOT NULL, rowid bigserial, PRIMARY KEY (queue, "user"));
CREATE TABLE run_times ("user" bytea PRIMARY KEY, record bytea NOT NULL);
CREATE TABLE tokens (
  id bytea PRIMARY KEY, hash bytea NOT NULL, "user" bytea NOT NULL, note bytea NOT NULL, created_ms bigint NOT NULL
);

-- One row. The epoch is a key, so that a writer's lock on it holds up a change of leader, but no renewal.
CREATE TABLE leader (epoch bigint PRIMARY KEY, holder bytea NOT NULL, address bytea NOT NULL, good_until timestamptz NOT NULL);
INSERT INTO leader VALUES (0, '', '', 'epoch');

-- Begins each of a leader's transactions, and names it so that a successor can end it.
CREATE FUNCTION must_lead(own bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  PERFORM set_config('application_name', 'muster leader ' || own, true);
  PERFORM FROM leader WHERE epoch = own FOR KEY SHARE;
  IF NOT FOUND THEN RAISE 'this server no longer leads' USING ERRCODE = 'MU001'; END IF;
END $$;
)sql",
                                                         R"sql(
ALTER TABLE tokens ADD COLUMN terms bytea NOT NULL DEFAULT '{}';
CREATE TABLE secrets (owner bytea, name bytea, record bytea NOT NULL, PRIMARY KEY (owner, name));
CREATE TABLE audit (
  number bigint PRIMARY KEY, time_ms bigint NOT NULL, record bytea NOT NULL, previous bytea NOT NULL, hash bytea NOT NULL
);

CREATE TABLE ledger (
  kind bigint NOT NULL, job bigint NOT NULL, start_ms bigint NOT NULL, end_ms bigint NOT NULL, "user" bytea NOT NULL,
  queue bytea NOT NULL, project bytea NOT NULL, gpu_type bytea NOT NULL, micro_gpus bigint NOT NULL,
  milli_cpus bigint NOT NULL, busy_micro_gpus bigint NOT NULL, milliwatts bigint NOT NULL
);
CREATE INDEX ledger_by_end ON ledger (end_ms);
CREATE TABLE spending (queue bytea, "user" bytea, gpu_type bytea, record bytea NOT NULL, PRIMARY KEY (queue, "user", gpu_type));
CREATE TABLE charts (job bigint NOT NULL, attempt bigint NOT NULL, record bytea NOT NULL);
CREATE INDEX charts_by_job ON charts (job);
CREATE TABLE samples (queue bytea NOT NULL, time_ms bigint NOT NULL, record bytea NOT NULL);
CREATE INDEX samples_by_queue ON samples (queue, time_ms);
CREATE INDEX samples_by_time ON samples (time_ms);
)sql",
                                                         R"sql(
  CREATE TABLE services (name bytea PRIMARY KEY, record bytea NOT NULL);
  CREATE TABLE schedules (name bytea PRIMARY KEY, record bytea NOT NULL);
  CREATE TABLE pipelines (id bigint PRIMARY KEY, ended_ms bigint, record bytea NOT NULL);
  CREATE INDEX pipelines_by_end ON pipelines (ended_ms);
  CREATE TABLE pipeline_specs (id bigint PRIMARY KEY, spec bytea NOT NULL);
  CREATE TABLE code (
    number bigint PRIMARY KEY, uid bigint NOT NULL, digest bytea NOT NULL, used_ms bigint NOT NULL,
    size bigint NOT NULL, archive bytea NOT NULL
  );
  CREATE UNIQUE INDEX code_by_digest ON code (uid, digest);
)sql",
                                                         R"sql(
ALTER TABLE ledger ADD COLUMN pool bytea NOT NULL DEFAULT '';
CREATE TABLE grid (
  aim bigint, from_ms bigint, until_ms bigint NOT NULL, millionths bigint NOT NULL, PRIMARY KEY (aim, from_ms)
);
CREATE INDEX grid_by_end ON grid (until_ms);
CREATE TABLE dispatches (uid bigint, retry_key bytea, settled_ms bigint, record bytea NOT NULL, PRIMARY KEY (uid, retry_key));
CREATE INDEX dispatches_by_end ON dispatches (settled_ms);
)sql",
                                                         R"sql(
CREATE TABLE rentals (
  pool bytea NOT NULL, node bytea NOT NULL, from_ms bigint NOT NULL, until_ms bigint NOT NULL,
  price_millionths bigint NOT NULL
);
CREATE INDEX rentals_by_end ON rentals (until_ms);
)sql"};

Result<std::int64_t> postgres_version(Database& database) {
  const auto tables = database.integer("SELECT count(*) FROM pg_tables WHERE schemaname = 'muster'");
  MUSTER_TRY(tables);
  if (*tables == 0) return 0;
  const auto stored = database.integer("SELECT version FROM format");
  if (!stored && stored.error().code == ErrorCode::kUnavailable) return std::unexpected(stored.error());
  return stored.value_or(std::nullopt).value_or(-1);
}

Result<std::int64_t> sqlite_version(Database& database) {
  const auto application = database.integer("PRAGMA application_id");
  MUSTER_TRY(application);
  const auto stored = database.integer("PRAGMA user_version");
  MUSTER_TRY(stored);
  const auto tables = database.integer("SELECT count(*) FROM sqlite_schema");
  MUSTER_TRY(tables);
  return *application != kApplicationId && *tables != 0 ? -1 : stored->value_or(0);
}

}  // namespace

std::span<const std::string_view> migrations(const Database& database) {
  static_assert(kSqliteSteps.size() == kPostgresSteps.size());
  return database.is_postgres() ? kPostgresSteps : kSqliteSteps;
}

Result<std::int64_t> format_of(Database& database, std::size_t latest) {
  Result<std::int64_t> version =
      database.is_postgres() ? postgres_version(database) : sqlite_version(database);
  MUSTER_TRY(version);
  if (*version < 0) {
    return fail(ErrorCode::kStorage, fmt::format("'{}' is a database, but not muster's", database.name()),
                database.is_postgres() ? "choose one without a schema named muster"
                                       : "choose another folder with --state");
  }
  if (std::cmp_greater(*version, latest)) {
    return fail(ErrorCode::kStorage,
                fmt::format("the store '{}' has format {}, and this muster knows formats up to {}",
                            database.name(), *version, latest),
                "it was left as it is; run the newer muster that wrote it");
  }
  return version;
}

Result<> check_intact(Database& database) {
  if (database.is_postgres()) return {};
  return database.run("PRAGMA quick_check(1)", {}, [&](const Row& row) -> Result<> {
    const std::string_view finding = row.text(0);
    if (finding == "ok") return {};
    return fail(ErrorCode::kStorage,
                fmt::format("the store '{}' is damaged: {}", database.name(),
                            finding.substr(finding.rfind('\n') + 1)),
                kLeftDamaged);
  });
}

Result<> migrate(Database& database, std::span<const std::string_view> steps) {
  const Result<std::int64_t> before = format_of(database, steps.size());
  MUSTER_TRY(before);
  if (*before == std::ssize(steps)) return {};
  return database.transaction([&]() -> Result<> {
    // Two servers may start at once.
    if (database.is_postgres()) MUSTER_TRY(database.run("SELECT pg_advisory_xact_lock(?)", {kApplicationId}));
    const Result<std::int64_t> version = format_of(database, steps.size());
    MUSTER_TRY(version);
    for (const std::string_view step : steps.subspan(*version))
      MUSTER_TRY(database.run_script(std::string(step)));
    return database.run_script(database.is_postgres()
                                   ? fmt::format("UPDATE format SET version = {}", steps.size())
                                   : fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}",
                                                 kApplicationId, steps.size()));
  });
}

}  // namespace muster::store
