// The part of Store that keeps services, pipelines, schedules and shipped code.
#include "format/workflow_records.h"
#include "store/rows.h"
#include "store/store.h"

namespace muster::store {
namespace {

// Reads rows of (name, record).
template <class T>
Database::OnRow into(std::vector<std::shared_ptr<const T>>& records, std::string_view what) {
  return [&records, what](const Row& row) -> Result<> {
    Result<T> record = restored<T>(row, 1, what);
    MUSTER_TRY(record);
    records.push_back(std::make_shared<const T>(std::move(*record)));
    return {};
  };
}

// Reads rows of (id, record, spec).
Database::OnRow with_specs(std::vector<PipelinePtr>& pipelines) {
  return [&pipelines](const Row& row) -> Result<> {
    Result<Pipeline> pipeline = restored<Pipeline>(row, 1, "pipeline");
    MUSTER_TRY(pipeline);
    Result<PipelineSpec> spec = restored<PipelineSpec>(row, 2, "pipeline");
    MUSTER_TRY(spec);
    pipeline->spec = std::make_shared<const PipelineSpec>(std::move(*spec));
    pipelines.push_back(std::make_shared<const Pipeline>(std::move(*pipeline)));
    return {};
  };
}

Result<> write_pipelines(Database& database, const Changes& changes) {
  for (const PipelinePtr& pipeline : changes.new_pipelines)
    MUSTER_TRY(database.run("INSERT INTO pipeline_specs VALUES (?, ?)",
                            {number(pipeline->id), stored(*pipeline->spec)}));
  for (const PipelinePtr& pipeline : changes.workflows.pipelines) {
    MUSTER_TRY(database.run(
        "INSERT INTO pipelines VALUES (?, ?, ?) ON CONFLICT (id) DO UPDATE"
        " SET ended_ms = excluded.ended_ms, record = excluded.record",
        {number(pipeline->id), pipeline->end ? Parameter(number(*pipeline->end)) : Parameter(nullptr),
         stored(*pipeline)}));
  }
  return {};
}

// A digest is too long to be there by chance. O(all that is stored of specs).
Result<bool> is_named(Database& database, const std::string& digest) {
  const auto count = database.integer(
      "SELECT (SELECT count(*) FROM specs WHERE instr(outline, ?1) > 0) + (SELECT count(*) FROM services "
      "WHERE instr(record, ?1) > 0)"
      " + (SELECT count(*) FROM schedules WHERE instr(record, ?1) > 0) + (SELECT count(*) FROM "
      "pipeline_specs WHERE instr(spec, ?1) > 0)",
      {digest});
  MUSTER_TRY(count);
  return count->value_or(0) > 0;
}

}  // namespace

Result<> Store::write_workflows(const Batch& batch) {
  const Changes& changes = batch.changes;
  for (const ServicePtr& service : changes.workflows.services)
    MUSTER_TRY(database_->run(
        "INSERT INTO services VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET record = excluded.record",
        {service->name, stored(*service)}));
  for (const std::string& name : changes.removed_services)
    MUSTER_TRY(database_->run("DELETE FROM services WHERE name = ?", {name}));
  for (const CronSchedulePtr& schedule : changes.workflows.schedules)
    MUSTER_TRY(database_->run(
        "INSERT INTO schedules VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET record = excluded.record",
        {schedule->name(), stored(*schedule)}));
  for (const std::string& name : changes.removed_schedules)
    MUSTER_TRY(database_->run("DELETE FROM schedules WHERE name = ?", {name}));
  for (const Archive& archive : batch.archives) {
    MUSTER_TRY(
        database_->run("INSERT INTO code VALUES ((SELECT coalesce(max(number), 0) + 1 FROM code), ?, ?, ?, "
                       "?, CAST(? AS BLOB))"
                       " ON CONFLICT (uid, digest) DO UPDATE SET used_ms = excluded.used_ms",
                       {number(archive.owner), archive.digest, number(archive.sent),
                        std::ssize(archive.bytes), archive.bytes}));
  }
  return write_pipelines(*database_, changes);
}

Result<> Store::load_workflows(Workflows& workflows) {
  MUSTER_TRY(database_->run("SELECT name, record FROM services", {}, into(workflows.services, "service")));
  MUSTER_TRY(database_->run("SELECT name, record FROM schedules", {}, into(workflows.schedules, "schedule")));
  return database_->run(
      "SELECT CAST(id AS TEXT), record, spec FROM pipelines JOIN pipeline_specs USING (id) WHERE ended_ms IS "
      "NULL",
      {}, with_specs(workflows.pipelines));
}

Result<PipelinePtr> Store::find_pipeline(JobId id) {
  std::vector<PipelinePtr> found;
  MUSTER_TRY(database_->run(
      "SELECT CAST(id AS TEXT), record, spec FROM pipelines JOIN pipeline_specs USING (id) WHERE id = ?",
      {number(id)}, with_specs(found)));
  return found.empty() ? nullptr : found.front();
}

Result<std::vector<PipelinePtr>> Store::pipelines_before(JobId id, bool only_live, int most) {
  std::vector<PipelinePtr> found;
  MUSTER_TRY(database_->run(
      only_live
          ? "SELECT CAST(id AS TEXT), record FROM pipelines WHERE ended_ms IS NULL AND id < ? ORDER BY "
            "pipelines.id DESC LIMIT ?"
          : "SELECT CAST(id AS TEXT), record FROM pipelines WHERE id < ? ORDER BY pipelines.id DESC LIMIT ?",
      {number(id), most}, into(found, "pipeline")));
  return found;
}

Result<std::optional<std::string>> Store::find_archive(Uid owner, const std::string& digest) {
  std::optional<std::string> archive;
  MUSTER_TRY(database_->run("SELECT archive FROM code WHERE uid = ? AND digest = ?", {number(owner), digest},
                            [&](const Row& row) -> Result<> {
                              archive = row.text(0);
                              return {};
                            }));
  return archive;
}

Result<bool> Store::has_archive(Uid owner, const std::string& digest) {
  const auto size =
      database_->integer("SELECT size FROM code WHERE uid = ? AND digest = ?", {number(owner), digest});
  MUSTER_TRY(size);
  return size->has_value();
}

Result<std::int64_t> Store::size_of_archives(Uid owner) {
  const auto size =
      database_->integer("SELECT CAST(sum(size) AS bigint) FROM code WHERE uid = ?", {number(owner)});
  MUSTER_TRY(size);
  return size->value_or(0);
}

Result<> Store::prune_workflows(Instant cutoff, Instant now) {
  const auto oldest =
      database_->integer("SELECT min(ended_ms) FROM pipelines WHERE ended_ms < ?", {number(cutoff)});
  MUSTER_TRY(oldest);
  if (*oldest) {
    const std::int64_t until = std::min(number(cutoff), **oldest + Duration(1h).count());
    MUSTER_TRY(write([&]() -> Result<> {
      MUSTER_TRY(database_->run(
          "DELETE FROM pipeline_specs WHERE id IN (SELECT id FROM pipelines WHERE ended_ms < ?)", {until}));
      return database_->run("DELETE FROM pipelines WHERE ended_ms < ?", {until});
    }));
  }

  // One that has just been sent has yet to be named.
  std::string digest;
  MUSTER_TRY(database_->run("SELECT digest FROM code WHERE used_ms < ? LIMIT 1",
                            {number(std::min(cutoff, now - 1h))}, [&](const Row& row) -> Result<> {
                              digest = row.text(0);
                              return {};
                            }));
  if (digest.empty()) return {};
  const Result<bool> is_needed = is_named(*database_, digest);
  MUSTER_TRY(is_needed);
  return write([&] {
    return *is_needed ? database_->run("UPDATE code SET used_ms = ? WHERE digest = ?", {number(now), digest})
                      : database_->run("DELETE FROM code WHERE digest = ? AND used_ms < ?",
                                       {digest, number(now - 1h)});
  });
}

}  // namespace muster::store
