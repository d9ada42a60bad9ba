#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>

#include "control/cluster.h"
#include "format/api_jobs.h"

// Estimates and advice, from running the scheduler itself on copies of the cluster. They suppose that jobs
// run to their limits and that none arrive. The work is bounded by a count, so on a very long queue some stay
// unknown.
namespace muster::sim {

class Forecaster {
 public:
  // The bound is shared out among so many questions.
  Forecaster(control::Picture picture, std::size_t questions);
  // Copies nothing, and so sees no further than the present: only a job with a reservation gets an estimate,
  // and the only advice is what would start a job now. The cluster must outlive it.
  Forecaster(const control::Cluster& live, Instant now);
  ~Forecaster();

  // Whether a copy takes less than about a second.
  [[nodiscard]] static bool can_copy(const control::Cluster& cluster);

  // Fills in the estimated start and the advice of a pending job.
  void complete(api::Job& view);
  // Only the estimate.
  [[nodiscard]] std::optional<Instant> start_of(JobId id);

 private:
  class Future;
  // A family of changes, from the largest at step 1 to the smallest at `steps`.
  struct Family {
    std::int64_t steps = 1;
    std::function<JobChange(std::int64_t step)> change;
    bool worth_a_forecast = false;
  };

  [[nodiscard]] static Family with_fewer_cpus(const TaskGroup& group, const JobChange& besides);
  [[nodiscard]] static Family with_less_memory(const TaskGroup& group, const JobChange& besides);
  [[nodiscard]] std::optional<Advice> start_leaner(const Job& job) const;
  [[nodiscard]] std::vector<Family> families_for(const Job& job) const;
  [[nodiscard]] std::vector<Family> looser_conditions(const TaskGroup& group) const;
  [[nodiscard]] std::optional<Advice> start_now(const Job& job, const Family& family) const;
  [[nodiscard]] bool holds_good(const Job& job, const JobChange& change, std::int64_t& work) const;
  [[nodiscard]] std::optional<Advice> start_sooner(const Job& job, const Family& family, Instant otherwise,
                                                   std::int64_t& work) const;

  control::Picture picture_;
  std::int64_t work_for_each_ = 0;
  std::int64_t cost_of_a_copy_ = 0;
  std::optional<control::Cluster> copy_;
  const control::Cluster& present_;
  std::unique_ptr<Future> future_;  // Null without a copy.
  std::int64_t work_for_estimates_ = 0;
  bool time_will_tell_ = false;
};

// The job as it would be accepted, with its reason, estimate and advice; or the refusal.
[[nodiscard]] Result<api::Job> dry_run(const control::Picture& picture, control::Submission submission);
// Likewise for a cluster that is too large to copy. Only a job that would start at once gets an estimate.
[[nodiscard]] Result<api::Job> dry_run(const control::Cluster& live, control::Submission submission,
                                       Instant now);

}  // namespace muster::sim
