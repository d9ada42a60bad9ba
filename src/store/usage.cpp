// The ledger, what budgets have spent, and what is kept for charts.
#include <algorithm>

#include "format/records.h"
#include "store/rows.h"
#include "store/store.h"

namespace muster::store {
namespace {

Result<> write_entry(Database& database, const LedgerEntry& entry) {
  return database.run("INSERT INTO ledger VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                      {number(entry.kind), number(entry.job), number(entry.start), number(entry.end),
                       entry.user, entry.queue, entry.project, entry.gpu_type, entry.micro_gpus,
                       entry.cpus.count, entry.busy_micro_gpus, entry.milliwatts, entry.pool});
}

// Into an entry that is used again, which saves its texts' memory.
void read_entry(const Row& row, LedgerEntry& entry) {
  entry.kind = static_cast<LedgerEntry::Kind>(row.integer(0));
  entry.job = static_cast<JobId>(row.integer(1));
  entry.start = Instant{Duration{row.integer(2)}};
  entry.end = Instant{Duration{row.integer(3)}};
  for (int column = 4; std::string * text : {&entry.user, &entry.queue, &entry.project, &entry.gpu_type})
    *text = row.text(column++);
  for (int column = 8; std::int64_t* amount :
                       {&entry.micro_gpus, &entry.cpus.count, &entry.busy_micro_gpus, &entry.milliwatts})
    *amount = row.integer(column++);
  entry.pool = row.text(12);
}

Result<std::vector<std::string>> texts(Database& database, const char* sql,
                                       std::initializer_list<Parameter> parameters) {
  std::vector<std::string> all;
  MUSTER_TRY(database.run(sql, parameters, [&](const Row& row) -> Result<> {
    all.emplace_back(row.text(0));
    return {};
  }));
  return all;
}

Result<> write_attempt(Database& database, const Job& job, const Attempt& attempt) {
  for (const LedgerEntry& entry : entries_of(job, attempt, {})) MUSTER_TRY(write_entry(database, entry));
  return {};
}

// Their tasks did not say which model they had, so that of the node counts.
Result<> write_past_attempts(Database& database, Job job, const std::map<std::string, std::string>& models) {
  for (Attempt& attempt : job.attempts) {
    for (Task& task : attempt.tasks) {
      if (task.gpus != GpuSet{} && models.contains(task.node)) task.gpu_type = models.at(task.node);
    }
    if (attempt.end) MUSTER_TRY(write_attempt(database, job, attempt));
  }
  return {};
}

}  // namespace

Result<> Store::append_usage(const Batch& batch) {
  for (const TaskId& ended : batch.changes.ended_attempts) {
    const Job& job = **std::ranges::lower_bound(batch.changes.jobs, ended.job, {}, &Job::id);
    MUSTER_TRY(write_attempt(*database_, job, job.attempts[ended.attempt - 1]));
  }
  for (const LedgerEntry& entry : batch.measured) MUSTER_TRY(write_entry(*database_, entry));
  for (const Spending& record : batch.spending)
    MUSTER_TRY(database_->run(
        R"(INSERT INTO spending VALUES (?, ?, ?, ?) ON CONFLICT (queue, "user", gpu_type))"
        " DO UPDATE SET record = excluded.record",
        {record.queue, record.user, record.gpu_type + (record.pool.empty() ? "" : " in " + record.pool),
         format::to_json(record, format::JsonWriter::Style::kExact)}));
  for (const Chart& chart : batch.charts)
    MUSTER_TRY(database_->run("INSERT INTO charts VALUES (?, ?, ?)",
                              {number(chart.job), chart.attempt, chart.json}));
  for (const QueueSample& sample : batch.samples)
    MUSTER_TRY(database_->run("INSERT INTO samples VALUES (?, ?, ?)",
                              {sample.queue, number(sample.at), sample.json}));
  return {};
}

Result<> Store::catch_ledger_up() {
  const auto is_behind = database_->integer("SELECT count(*) FROM settings WHERE name = 'ledger_is_behind'");
  MUSTER_TRY(is_behind);
  if (*is_behind == 0) return {};
  Result<SavedCluster> live = load();
  MUSTER_TRY(live);
  std::map<std::string, std::string> models;
  for (const Node& node : live->nodes) models.emplace(node.name, node.report.hardware.gpu_type);
  return database_->transaction([&]() -> Result<> {
    for (Job& job : live->jobs) MUSTER_TRY(write_past_attempts(*database_, std::move(job), models));
    for (api::JobQuery query{.limit = limits::kPage};;) {
      Result<std::vector<Job>> page = ended_jobs(query);
      MUSTER_TRY(page);
      if (page->empty()) return database_->run("DELETE FROM settings WHERE name = 'ledger_is_behind'");
      query.after = page->back().id;
      for (Job& job : *page) MUSTER_TRY(write_past_attempts(*database_, std::move(job), models));
    }
  });
}

Result<bool> Store::prune_usage(Instant ledger_cutoff, Instant sample_cutoff) {
  constexpr std::int64_t kAtOnce = Duration(1min).count();
  const auto entry =
      database_->integer("SELECT min(end_ms) FROM ledger WHERE end_ms < ?", {number(ledger_cutoff)});
  MUSTER_TRY(entry);
  const auto sample =
      database_->integer("SELECT min(time_ms) FROM samples WHERE time_ms < ?", {number(sample_cutoff)});
  MUSTER_TRY(sample);
  if (!*entry && !*sample) return false;
  MUSTER_TRY(write([&]() -> Result<> {
    MUSTER_TRY(database_->run("DELETE FROM samples WHERE time_ms = ?", {sample->value_or(-1)}));
    return database_->run("DELETE FROM ledger WHERE end_ms < ?",
                          {std::min(entry->value_or(0) + kAtOnce, number(ledger_cutoff))});
  }));
  return true;
}

Result<> Store::read_ledger(Instant since, Instant until, const OnEntry& on_entry) {
  constexpr std::int64_t kAtOnce = Duration(1h).count();
  LedgerEntry entry;
  const Database::OnRow on_row = [&](const Row& row) {
    read_entry(row, entry);
    return on_entry(entry);
  };
  return database_->snapshot([&]() -> Result<> {
    for (std::int64_t done = number(since);;) {
      const auto first = database_->integer("SELECT min(end_ms) FROM ledger WHERE end_ms >= ?", {done});
      MUSTER_TRY(first);
      if (!*first) return {};
      done = **first + kAtOnce;
      MUSTER_TRY(database_->run("SELECT * FROM ledger WHERE end_ms >= ? AND end_ms < ? AND start_ms < ?",
                                {**first, done, number(until)}, on_row));
    }
  });
}

Result<std::vector<std::string>> Store::charts_of(JobId job, int attempt) {
  return texts(*database_, "SELECT record FROM charts WHERE job = ? AND attempt = ?", {number(job), attempt});
}

Result<std::vector<std::string>> Store::samples_of(const std::string& queue, Instant since, Instant until) {
  return texts(*database_,
               "SELECT record FROM samples WHERE queue = ? AND time_ms >= ? AND time_ms < ? ORDER BY time_ms",
               {queue, number(since), number(until)});
}

}  // namespace muster::store
