#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "format/api_jobs.h"
#include "model/footprint.h"
#include "model/stranded.h"
#include "sim/scenario.h"

namespace muster::sim {

// Is told, now and then, how many jobs have ended of how many. Returns whether to go on.
using Progress = std::function<bool(std::size_t ended, std::size_t all)>;

// Each only if the configuration gives the means to tell.
struct Tolls {
  std::optional<double> cost;  // What the jobs are charged.
  std::optional<double> carbon_kg;
  std::optional<double> pool_bill;
};

// Adds the job's, from `since` to `until`.
void add_tolls(Tolls& tolls, const Footprint& footprint, const Job& job, Instant since, Instant until);

struct Schedule {
  std::vector<api::Job> jobs;      // One for each of the scenario's, in its order.
  std::vector<Duration> runtimes;  // Likewise.
  Instant end;
  Stranded stranded;         // On average, from the first submission on.
  Stranded stranded_at_end;  // `until`, or when the last thing happened.
  Tolls tolls;
  Tolls tolls_of_guests;          // Among those.
  std::vector<PoolStatus> pools;  // Without `until`, once their idle nodes have been released.
};

// Ids follow the order of submission, and those of one instant the order of the list.
[[nodiscard]] Result<Schedule> simulate(const Scenario& scenario, const Progress& progress = {});

// A scenario, which must outlive it, as one of several clusters that are offered the same jobs.
class Bidder {
 public:
  explicit Bidder(const Scenario& scenario);
  Bidder(Bidder&&) noexcept;
  ~Bidder();

  [[nodiscard]] Result<> begin();
  // The job at that index. Requires: it is later than the last, which has been settled.
  void run_until_arrival_of(std::size_t job);
  // These two are about that job.
  [[nodiscard]] Result<api::Job> outlook();
  void settle(bool takes_it);

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace muster::sim
