#include "store/migrations.h"

#include <fmt/core.h>

#include <array>

namespace muster::store {
namespace {

constexpr std::int64_t kApplicationId = 0x6D757374;  // "must"

// Append only: a released step is never edited. Records are JSON, so a new field with a default needs no
// step.
constexpr std::array<std::string_view, 2> kMigrations{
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
)sql"};

}  // namespace

std::span<const std::string_view> migrations() { return kMigrations; }

Result<> migrate(Database& database, std::span<const std::string_view> steps) {
  const auto application = database.integer("PRAGMA application_id");
  MUSTER_TRY(application);
  const auto stored = database.integer("PRAGMA user_version");
  MUSTER_TRY(stored);
  const auto tables = database.integer("SELECT count(*) FROM sqlite_schema");
  MUSTER_TRY(tables);

  const std::int64_t version = stored->value_or(0);
  if (version < 0 || (*application != kApplicationId && *tables != 0)) {
    return fail(ErrorCode::kStorage, fmt::format("'{}' is a database, but not muster's", database.path()),
                "choose another folder with --state");
  }
  if (version > std::ssize(steps)) {
    return fail(ErrorCode::kStorage,
                fmt::format("the store '{}' has format {}, and this muster knows formats up to {}",
                            database.path(), version, steps.size()),
                "it was left as it is; run the newer muster that wrote it");
  }
  if (version == std::ssize(steps)) return {};
  return database.transaction([&]() -> Result<> {
    for (const std::string_view step : steps.subspan(version))
      MUSTER_TRY(database.run_script(std::string(step)));
    return database.run_script(
        fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}", kApplicationId, steps.size()));
  });
}

}  // namespace muster::store
