#pragma once

#include <array>
#include <functional>
#include <string>

#include "format/api_jobs.h"
#include "format/job_rows.h"
#include "model/standing.h"
#include "net/worker.h"
#include "server/engine.h"
#include "store/store.h"

namespace muster::server {

// Answers questions about jobs from durable state alone: live ones from the engine's snapshot, and ended
// ones from the store.
class JobReader {
 public:
  // Two connections to the store: one for the loop's thread, and one for listings.
  JobReader(net::Loop& loop, const Engine& engine, store::Store lookups, store::Store listings);

  // An element that its array has yet to make is given as it would be.
  [[nodiscard]] Result<JobPtr> find(const JobRef& ref);
  [[nodiscard]] std::unexpected<Error> no_such_job(const JobRef& ref) const;
  [[nodiscard]] api::Job view_of(const Job& job) const;
  // Gives a JobPage as JSON. Only the reasons are worked out on the loop, once for each class of jobs.
  void list(api::JobQuery query, Sight sight, std::move_only_function<void(const Result<std::string>&)> done);

  // `named` are the jobs that the query names.
  void list_rows(api::RowQuery query, std::vector<JobPtr> named, Sight sight, Sight insight,
                 std::move_only_function<void(const Result<std::string>&)> done);

  [[nodiscard]] store::Store& store() { return lookups_; }
  // For any other long read.
  template <class Read, class Then>
  void read_aside(Read read, Then then) {
    lister_.run([this, read = std::move(read)] { return read(listings_); }, std::move(then));
  }

 private:
  [[nodiscard]] Result<JobPtr> find_record(JobId id, const JobRef& asked);

  const Engine& engine_;
  store::Store lookups_;
  // Ended jobs never change, and one is often asked for many times over: once for each rank, or each element.
  std::array<JobPtr, 61> recent_;
  store::Store listings_;
  net::Worker lister_;
};

}  // namespace muster::server
