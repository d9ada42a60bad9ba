#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "format/api_jobs.h"
#include "format/api_security.h"
#include "model/changes.h"
#include "model/ledger.h"
#include "model/output_tail.h"
#include "model/token.h"
#include "store/database.h"

namespace muster::store {

using Settings = std::map<std::string, std::string>;

// JSON that is kept for drawing: an attempt's gauges, and a queue at one time.
struct Chart {
  JobId job{};
  int attempt = 0;
  std::string json;
};
struct QueueSample {
  std::string queue;
  Instant at;
  std::string json;
};

// A folder that a user has shipped.
struct Archive {
  Uid owner{};
  std::string digest;
  Instant sent;
  std::string bytes;
};

// All that one commit writes.
struct Batch {
  Changes changes;
  std::optional<Learned> learned;           // Worth no commit of its own.
  std::map<JobId, std::string> retry_keys;  // Of submissions that carried one.
  std::vector<std::pair<TaskId, OutputTail>> tails;
  std::vector<StoredToken> new_tokens;
  std::vector<std::string> revoked_tokens;
  std::vector<StoredSecret> secrets;
  Settings settings;
  std::vector<AuditLink> audit;
  std::vector<Spending> spending;     // Only ever with the ends of attempts.
  std::vector<LedgerEntry> measured;  // The other kinds follow from those ends.
  std::vector<Chart> charts;
  std::vector<QueueSample> samples;
  std::vector<Archive> archives;
  std::vector<Dispatch> dispatches;

  [[nodiscard]] bool empty() const {
    return changes.empty() && tails.empty() && new_tokens.empty() && revoked_tokens.empty() &&
           secrets.empty() && settings.empty() && audit.empty() && measured.empty() && charts.empty() &&
           samples.empty() && archives.empty() && dispatches.empty();
  }
};

// A server that would lead.
struct Candidate {
  std::string id;  // Of its state folder.
  std::string address;
  // It need not wait for a lease under its own id to run out, if that is of this epoch or this is absent.
  std::optional<std::int64_t> own_epoch;
};

struct Leader {
  std::int64_t epoch = 0;
  std::string id;
  std::string address;
  Duration lease_left{};

  [[nodiscard]] bool gives_way_to(const Candidate& other) const {
    return lease_left <= 0s || (id == other.id && other.own_epoch.value_or(epoch) == epoch);
  }
};

struct AuditBounds {
  std::int64_t first = 1;
  AuditHead head;
};

inline constexpr Duration kLease = 5s;

// The cluster's durable state and its history. Each thread opens a Store of its own; only one may write.
// A location is the path of an SQLite file, or the URL of a PostgreSQL database.
class Store {
 public:
  // Makes or migrates it. Only its owner can read the file.
  [[nodiscard]] static Result<Store> open_for_writing(const std::string& location);
  [[nodiscard]] static Result<Store> open_for_reading(const std::string& location,
                                                      Duration patience = kPatience);

  // Whether other servers may have it open.
  [[nodiscard]] bool is_shared() const { return database_->is_postgres(); }
  [[nodiscard]] const std::string& name() const { return database_->name(); }

  // Begins a new epoch and returns it, or is kUnavailable while another server leads. From then on, each
  // write of this Store is kUnavailable if a later epoch has begun.
  [[nodiscard]] Result<std::int64_t> take_lead(const Candidate& candidate);
  // The lease is then good for that long. Returns whether that epoch is still the present one.
  [[nodiscard]] Result<bool> renew(std::int64_t epoch, Duration lease);
  // Requires: it is shared.
  [[nodiscard]] Result<Leader> leader();

  // When these return, the change survives a loss of power.
  [[nodiscard]] Result<> commit(const Batch& batch);
  [[nodiscard]] Result<> save(const Settings& settings);

  // Deletes up to `most` jobs that ended before `cutoff`, and returns how many.
  [[nodiscard]] Result<std::int64_t> prune(Instant cutoff, std::int64_t most);

  // Likewise the oldest records of the audit trail, but never its last.
  [[nodiscard]] Result<std::int64_t> prune_audit(Instant cutoff, std::int64_t most);

  // Likewise, the oldest few of the ledger's entries and of the queues' samples. Returns whether there were
  // any.
  [[nodiscard]] Result<bool> prune_usage(Instant ledger_cutoff, Instant sample_cutoff);

  // Likewise a few pipelines, and one archive that nothing names any more.
  [[nodiscard]] Result<> prune_workflows(Instant cutoff, Instant now);
  [[nodiscard]] Result<> prune_reach(Instant dispatch_cutoff, Instant history_cutoff);
  // Whether there is room to write again, after a commit has failed.
  [[nodiscard]] Result<> probe();

  [[nodiscard]] Result<Settings> settings();
  [[nodiscard]] Result<SavedCluster> load();
  [[nodiscard]] Result<std::vector<StoredToken>> tokens();
  [[nodiscard]] Result<std::vector<StoredSecret>> secrets();

  // Where the chain should begin and end, whatever has become of its links.
  [[nodiscard]] Result<AuditBounds> audit_bounds();
  // The next after the query's `after`, or with `latest` the next before it, that are in its period and have
  // its texts anywhere.
  [[nodiscard]] Result<std::vector<AuditLink>> audit_links(const api::AuditQuery& query);

  // These give jobs without their environment and programs, which are most of their size.
  [[nodiscard]] Result<std::optional<Job>> find_job(JobId id);
  [[nodiscard]] Result<std::vector<Job>> ended_jobs(const api::JobQuery& query);

  // By id: those with ids in that range, or those that have ended since then. At most limits::kListedJobs.
  [[nodiscard]] Result<std::vector<Job>> ended_among(JobId first, JobId last);
  [[nodiscard]] Result<std::vector<Job>> ended_since(Instant since, const std::string& user);
  // In the order of their ends and then their ids: up to `most` that come after that end and id.
  [[nodiscard]] Result<std::vector<Job>> ended_after(Instant end, JobId id, int most);
  [[nodiscard]] Result<std::vector<EndedStep>> ended_steps(JobId job);
  [[nodiscard]] Result<JobSpec> whole_spec(JobId submission);
  [[nodiscard]] Result<std::optional<JobId>> find_retry_key(Uid owner, const std::string& key);
  // The last in the order of bytes. Empty if there is none.
  [[nodiscard]] Result<std::string> greatest_retry_key(Uid owner);
  [[nodiscard]] Result<std::optional<OutputTail>> find_tail(const TaskId& task, OutputStream stream);

  // With its spec. Null if there is none.
  [[nodiscard]] Result<PipelinePtr> find_pipeline(JobId id);
  // Without their specs, the newest first.
  [[nodiscard]] Result<std::vector<PipelinePtr>> pipelines_before(JobId id, bool only_live, int most);
  [[nodiscard]] Result<std::optional<std::string>> find_archive(Uid owner, const std::string& digest);
  [[nodiscard]] Result<bool> has_archive(Uid owner, const std::string& digest);
  [[nodiscard]] Result<std::int64_t> size_of_archives(Uid owner);

  // Those that no peer has answered yet.
  [[nodiscard]] Result<std::vector<Dispatch>> open_dispatches();
  [[nodiscard]] Result<std::optional<Dispatch>> find_dispatch(Uid owner, const std::string& key);
  // Those that are over, and overlap the period.
  [[nodiscard]] Result<std::vector<Rental>> rentals(Instant since, Instant until);
  // For each time in the period, what the last forecast of it said.
  [[nodiscard]] Result<Series> grid_values(Optimize aim, Instant since, Instant until);

  // Each entry that overlaps the period, all as of one instant. It holds few in memory at a time.
  using OnEntry = std::function<Result<>(const LedgerEntry&)>;
  [[nodiscard]] Result<> read_ledger(Instant since, Instant until, const OnEntry& on_entry);
  // One for each server that has watched it.
  [[nodiscard]] Result<std::vector<std::string>> charts_of(JobId job, int attempt);
  [[nodiscard]] Result<std::vector<std::string>> samples_of(const std::string& queue, Instant since,
                                                            Instant until);

 private:
  friend class Transfer;
  static constexpr Duration kPatience = 10s;

  explicit Store(DatabasePtr database) : database_(std::move(database)) {}
  // A transaction, unless a later epoch has begun.
  [[nodiscard]] Result<> write(const Database::Body& body);
  [[nodiscard]] Result<> append_audit(const std::vector<AuditLink>& links);
  [[nodiscard]] Result<> append_usage(const Batch& batch);
  [[nodiscard]] Result<> write_workflows(const Batch& batch);
  [[nodiscard]] Result<> load_workflows(Workflows& workflows);
  [[nodiscard]] Result<> write_reach(const Batch& batch);
  [[nodiscard]] Result<> load_reach(const Settings& settings, SavedCluster& saved);
  // For jobs from before there was a ledger.
  [[nodiscard]] Result<> catch_ledger_up();
  [[nodiscard]] Result<std::int64_t> stored_epoch();
  // Ends the transactions of that epoch's leader, which may be frozen with rows locked.
  [[nodiscard]] Result<> cut_off(std::int64_t epoch);

  DatabasePtr database_;
  std::int64_t epoch_ = 0;  // None unless it has taken the lead.
};

}  // namespace muster::store
