#include <fmt/core.h>

#include <limits>
#include <memory>
#include <utility>

#include "format/records.h"
#include "format/units.h"
#include "store/rows.h"
#include "store/spec_reader.h"
#include "store/store.h"

namespace muster::store {
namespace {

// 0 if it is not set.
Result<JobId> job_id_in(const Settings& settings, const std::string& name) {
  const auto found = settings.find(name);
  const auto id = found == settings.end() ? 0 : format::parse_integer(found->second, 0, INT64_MAX);
  if (id) return static_cast<JobId>(*id);
  return fail(ErrorCode::kStorage, fmt::format("the store's {} is damaged: {}", name, id.error().message),
              kLeftDamaged);
}

// Reads rows of (name, record).
template <class T>
Database::OnRow into(std::vector<T>& records, std::string_view what) {
  return [&records, what](const Row& row) -> Result<> {
    Result<T> record = restored<T>(row, 1, what);
    MUSTER_TRY(record);
    records.push_back(std::move(*record));
    return {};
  };
}

// Reads rows of (id, record, spec's id, spec or outline), in the order of their ids.
template <class Jobs = std::vector<Job>>
class JobRows {
 public:
  Result<> operator()(const Row& row) {
    Result<Job> job = restored<Job>(row, 1, "job");
    MUSTER_TRY(job);
    // An array's elements follow it directly, so they come to share its spec again.
    if (std::exchange(spec_id_, row.integer(2)) == row.integer(2) && !jobs.empty()) {
      job->spec = jobs.back().spec;
    } else if (const Result<> given = specs_.give(*job, row.text(3)); !given) {
      return damaged(row, "job", given.error());
    }
    jobs.push_back(std::move(*job));
    return {};
  }

  Jobs jobs;

 private:
  SpecReader specs_;
  std::int64_t spec_id_ = 0;
};

}  // namespace

Result<Store> Store::open_for_reading(const std::string& location, Duration patience) {
  const bool is_file = !is_postgres_url(location);
  Result<DatabasePtr> database = is_file ? open_sqlite(location) : open_postgres(location, patience);
  MUSTER_TRY(database);
  if (is_file) MUSTER_TRY((*database)->run_script("PRAGMA query_only = ON; SELECT count(*) FROM settings"));
  return Store(std::move(*database));
}

Result<Settings> Store::settings() {
  Settings settings;
  MUSTER_TRY(database_->run("SELECT name, value FROM settings", {}, [&](const Row& row) -> Result<> {
    settings.emplace(row.text(0), row.text(1));
    return {};
  }));
  return settings;
}

Result<SavedCluster> Store::load() {
  Result<Settings> stored = settings();
  MUSTER_TRY(stored);
  const Result<JobId> next_job = job_id_in(*stored, "next_job");
  MUSTER_TRY(next_job);
  const Result<JobId> first = job_id_in(*stored, "first_in_line");
  MUSTER_TRY(first);
  JobRows<std::deque<Job>> rows;
  MUSTER_TRY(
      database_->run("SELECT CAST(jobs.id AS TEXT), record, specs.id, specs.spec FROM jobs LEFT JOIN specs "
                     "ON specs.id = jobs.spec"
                     " WHERE ended_ms IS NULL ORDER BY jobs.id",
                     {}, std::ref(rows)));
  SavedCluster saved{.next_job = std::max(*next_job, JobId{1}), .jobs = std::move(rows.jobs)};
  MUSTER_TRY(database_->run("SELECT name, record FROM nodes ORDER BY name", {}, into(saved.nodes, "node")));
  MUSTER_TRY(database_->run("SELECT name, record FROM bookings ORDER BY rowid", {},
                            into(saved.bookings, "reservation")));
  MUSTER_TRY(database_->run("SELECT queue, record FROM usage ORDER BY rowid", {},
                            into(saved.learned.usage, "the usage of")));
  MUSTER_TRY(database_->run(R"(SELECT "user", record FROM run_times ORDER BY "user")", {},
                            into(saved.learned.histories, "the run times of")));
  MUSTER_TRY(
      database_->run(R"(SELECT "user", record FROM spending)", {}, into(saved.spending, "the spending of")));
  MUSTER_TRY(load_workflows(saved.workflows));
  MUSTER_TRY(load_reach(*stored, saved));
  if (*first != JobId{0}) saved.learned.first_in_line = *first;
  return saved;
}

Result<std::vector<StoredToken>> Store::tokens() {
  std::vector<StoredToken> tokens;
  MUSTER_TRY(database_->run(R"(SELECT id, hash, "user", note, created_ms, terms FROM tokens)", {},
                            [&](const Row& row) -> Result<> {
                              const Result<User> user = restored<User>(row, 2, "token");
                              MUSTER_TRY(user);
                              const Result<TokenTerms> terms = restored<TokenTerms>(row, 5, "token");
                              MUSTER_TRY(terms);
                              tokens.push_back({.id = std::string(row.text(0)),
                                                .hash = std::string(row.text(1)),
                                                .user = *user,
                                                .note = std::string(row.text(3)),
                                                .created = Instant{Duration{row.integer(4)}},
                                                .terms = *terms});
                              return {};
                            }));
  return tokens;
}

Result<std::vector<StoredSecret>> Store::secrets() {
  std::vector<StoredSecret> secrets;
  MUSTER_TRY(database_->run("SELECT name, record FROM secrets", {}, into(secrets, "secret")));
  return secrets;
}

Result<std::optional<Job>> Store::find_job(JobId id) {
  JobRows rows;
  MUSTER_TRY(database_->run(
      "SELECT CAST(jobs.id AS TEXT), record, specs.id, outline FROM jobs JOIN specs ON specs.id = jobs.spec"
      " WHERE jobs.id = ?",
      {number(id)}, std::ref(rows)));
  if (rows.jobs.empty()) return std::nullopt;
  return std::move(rows.jobs.front());
}

Result<std::vector<Job>> Store::ended_jobs(const api::JobQuery& query) {
  std::string states;
  for (const JobState state : query.state) states += format::name_of(state);
  const std::int64_t array = number(query.array.value_or(JobId{0}));
  JobRows rows;
  // CROSS JOIN keeps `jobs` outermost, so that a page costs what it skips and returns, with no sorting.
#define MUSTER_ENDED_JOBS(bounds, order)                                                              \
  "SELECT CAST(jobs.id AS TEXT), record, specs.id, outline FROM jobs CROSS JOIN specs ON specs.id = " \
  "jobs.spec"                                                                                         \
  " WHERE " bounds                                                                                    \
  " AND +ended_ms IS NOT NULL AND (?2 = '' OR instr(?2, state) > 0)"                                  \
  " AND (?3 = '' OR specs.user = ?3) AND (?4 = '' OR queue = ?4) AND (?5 = '' OR name = ?5)"          \
  " AND (?6 = 0 OR jobs.spec = ?6)"                                                                   \
  " AND (?8 = '' OR instr(name, ?8) > 0 OR instr(specs.user, ?8) > 0 OR instr(queue, ?8) > 0)"        \
  " ORDER BY jobs.id " order " LIMIT ?7"
  const char* sql = query.latest ? MUSTER_ENDED_JOBS("jobs.id < ?1 AND jobs.id >= ?6", "DESC")
                                 : MUSTER_ENDED_JOBS("jobs.id > ?1", "ASC");
#undef MUSTER_ENDED_JOBS
  const std::int64_t below = query.after == JobId{} ? INT64_MAX : number(query.after);
  MUSTER_TRY(database_->run(sql,
                            {query.latest ? below : std::max(number(query.after), array - 1), states,
                             query.user, query.queue, query.name, array, query.limit, query.search},
                            std::ref(rows)));
  return std::move(rows.jobs);
}

Result<std::vector<Job>> Store::ended_among(JobId first, JobId last) {
  JobRows rows;
  MUSTER_TRY(
      database_->run("SELECT CAST(jobs.id AS TEXT), record, specs.id, outline FROM jobs CROSS JOIN specs ON "
                     "specs.id = jobs.spec"
                     " WHERE jobs.id BETWEEN ? AND ? AND +ended_ms IS NOT NULL ORDER BY jobs.id",
                     {number(first), number(last)}, std::ref(rows)));
  return std::move(rows.jobs);
}

Result<std::vector<Job>> Store::ended_since(Instant since, const std::string& user) {
  JobRows rows;
  MUSTER_TRY(database_->run(
      "SELECT CAST(jobs.id AS TEXT), record, specs.id, outline FROM jobs INDEXED BY jobs_by_end CROSS JOIN "
      "specs ON specs.id = jobs.spec"
      " WHERE ended_ms >= ?1 AND (?2 = '' OR specs.user = ?2) ORDER BY jobs.id LIMIT ?3",
      {number(since), user, std::int64_t{limits::kListedJobs + 1}}, std::ref(rows)));
  if (rows.jobs.size() <= limits::kListedJobs) return std::move(rows.jobs);
  return fail(ErrorCode::kTooLarge,
              fmt::format("more than {} jobs have ended since then", limits::kListedJobs),
              "ask for a later time, or for one user");
}

Result<std::vector<Job>> Store::ended_after(Instant end, JobId id, int most) {
  JobRows rows;
  MUSTER_TRY(
      database_->run("SELECT CAST(jobs.id AS TEXT), record, specs.id, outline FROM jobs INDEXED BY "
                     "jobs_by_end CROSS JOIN specs"
                     " ON specs.id = jobs.spec WHERE ended_ms >= ?1 AND (ended_ms > ?1 OR jobs.id > ?2)"
                     " ORDER BY ended_ms, jobs.id LIMIT ?3",
                     {number(end), number(id), most}, std::ref(rows)));
  return std::move(rows.jobs);
}

Result<std::vector<EndedStep>> Store::ended_steps(JobId job) {
  std::vector<EndedStep> steps;
  MUSTER_TRY(database_->run(
      "SELECT CAST(job AS TEXT), record, attempt FROM steps WHERE job = ? ORDER BY attempt, number",
      {number(job)}, [&](const Row& row) -> Result<> {
        Result<Step> step = restored<Step>(row, 1, "a step of job");
        MUSTER_TRY(step);
        steps.push_back({.job = job, .attempt = static_cast<int>(row.integer(2)), .step = std::move(*step)});
        return {};
      }));
  return steps;
}

Result<JobSpec> Store::whole_spec(JobId submission) {
  Result<JobSpec> spec =
      fail(ErrorCode::kNotFound, fmt::format("job {} is no longer kept", to_text(submission)));
  MUSTER_TRY(database_->run("SELECT CAST(id AS TEXT), spec FROM specs WHERE id = ?", {number(submission)},
                            [&](const Row& row) -> Result<> {
                              spec = restored<JobSpec>(row, 1, "job");
                              return {};
                            }));
  return spec;
}

Result<std::optional<JobId>> Store::find_retry_key(Uid owner, const std::string& key) {
  const auto id =
      database_->integer("SELECT id FROM specs WHERE uid = ? AND retry_key = ?", {number(owner), key});
  MUSTER_TRY(id);
  if (!*id) return std::nullopt;
  return static_cast<JobId>(**id);
}

Result<std::string> Store::greatest_retry_key(Uid owner) {
  std::string key;
  MUSTER_TRY(database_->run(
      "SELECT retry_key FROM specs WHERE uid = ? AND retry_key IS NOT NULL ORDER BY retry_key DESC LIMIT 1",
      {number(owner)}, [&](const Row& row) -> Result<> {
        key = row.text(0);
        return {};
      }));
  return key;
}

Result<std::optional<OutputTail>> Store::find_tail(const TaskId& task, OutputStream stream) {
  std::optional<OutputTail> tail;
  MUSTER_TRY(database_->run(
      "SELECT start, text FROM tails WHERE job = ? AND attempt = ? AND rank = ? AND stream = ?",
      {number(task.job), task.attempt, task.rank, format::name_of(stream)}, [&](const Row& row) -> Result<> {
        tail = OutputTail{.stream = stream, .offset = row.integer(0), .text = std::string(row.text(1))};
        return {};
      }));
  return tail;
}

}  // namespace muster::store
