#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "format/api_jobs.h"
#include "model/changes.h"
#include "model/output_tail.h"
#include "model/token.h"
#include "store/database.h"

namespace muster::store {

using Settings = std::map<std::string, std::string>;

// All that one commit writes.
struct Batch {
  Changes changes;
  std::optional<Learned> learned;           // Worth no commit of its own.
  std::map<JobId, std::string> retry_keys;  // Of submissions that carried one.
  std::vector<std::pair<TaskId, OutputTail>> tails;
  std::vector<StoredToken> new_tokens;
  std::vector<std::string> revoked_tokens;

  [[nodiscard]] bool empty() const {
    return changes.empty() && tails.empty() && new_tokens.empty() && revoked_tokens.empty();
  }
};

// The cluster's durable state and its history. Each thread opens a Store of its own; only one may write.
class Store {
 public:
  // Makes or migrates the file, which only its owner can read.
  [[nodiscard]] static Result<Store> open_for_writing(const std::string& path);
  [[nodiscard]] static Result<Store> open_for_reading(const std::string& path);

  // When these return, the change survives a loss of power.
  [[nodiscard]] Result<> commit(const Batch& batch);
  [[nodiscard]] Result<> save(const Settings& settings);

  // Deletes up to `most` jobs that ended before `cutoff`, and returns how many.
  [[nodiscard]] Result<std::int64_t> prune(Instant cutoff, std::int64_t most);

  // Whether there is room to write again, after a commit has failed.
  [[nodiscard]] Result<> probe();

  [[nodiscard]] Result<Settings> settings();
  [[nodiscard]] Result<SavedCluster> load();
  [[nodiscard]] Result<std::vector<StoredToken>> tokens();

  // These give jobs without their environment and programs, which are most of their size.
  [[nodiscard]] Result<std::optional<Job>> find_job(JobId id);
  [[nodiscard]] Result<std::vector<Job>> ended_jobs(const api::JobQuery& query);

  // By id: those with ids in that range, or those that have ended since then. At most limits::kListedJobs.
  [[nodiscard]] Result<std::vector<Job>> ended_among(JobId first, JobId last);
  [[nodiscard]] Result<std::vector<Job>> ended_since(Instant since, const std::string& user);
  [[nodiscard]] Result<std::vector<EndedStep>> ended_steps(JobId job);
  [[nodiscard]] Result<JobSpec> whole_spec(JobId submission);
  [[nodiscard]] Result<std::optional<JobId>> find_retry_key(Uid owner, const std::string& key);
  [[nodiscard]] Result<std::optional<OutputTail>> find_tail(const TaskId& task, OutputStream stream);

 private:
  explicit Store(Database database) : database_(std::move(database)) {}

  Database database_;
};

}  // namespace muster::store
