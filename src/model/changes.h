#pragma once

#include <deque>
#include <string>
#include <vector>

#include "model/booking.h"
#include "model/budget.h"
#include "model/grid.h"
#include "model/job.h"
#include "model/learned.h"
#include "model/node.h"
#include "model/pool.h"

namespace muster {

struct CronSchedule;
struct Pipeline;
struct Service;

using ServicePtr = std::shared_ptr<const Service>;
using PipelinePtr = std::shared_ptr<const Pipeline>;
using CronSchedulePtr = std::shared_ptr<const CronSchedule>;

// What makes jobs for its owner.
struct Workflows {
  std::vector<ServicePtr> services;
  std::vector<PipelinePtr> pipelines;
  std::vector<CronSchedulePtr> schedules;

  [[nodiscard]] bool empty() const { return services.empty() && pipelines.empty() && schedules.empty(); }
};

// What a cluster needs in order to go on after a restart.
struct SavedCluster {
  JobId next_job{1};
  std::deque<Job> jobs;  // Those that have not ended, by id. It gives its memory back as they are taken.
  std::vector<Node> nodes;
  std::vector<Booking> bookings;
  Learned learned;
  std::vector<Spending> spending;
  Workflows workflows;  // Without the pipelines that have ended.
  std::vector<PoolHistory> pools;
  GridForecasts grid;
};

// The records that have changed, each in its latest form. They are stored together or not at all.
struct Changes {
  JobId next_job{1};
  std::vector<JobPtr> submitted;  // Or given another spec. Also among `jobs`.
  std::vector<JobPtr> jobs;
  std::vector<EndedStep> ended_steps;  // Their jobs are among `jobs`.
  std::vector<TaskId> ended_attempts;  // Likewise. Each is named by its rank 0.
  std::vector<NodePtr> nodes;
  std::vector<std::string> removed_nodes;
  std::optional<std::vector<Booking>> bookings;  // All of them, if any has changed.
  std::vector<PoolHistory> pools;                // Likewise.
  std::vector<Rental> rentals;                   // That are over. Only ever with `pools`.
  GridForecasts grid;                            // Those that are new.
  std::vector<BudgetStatus> budget_news;         // Those that have come near their end, or to it. Not stored.

  Workflows workflows;
  std::vector<PipelinePtr> new_pipelines;  // Also among those.
  std::vector<std::string> removed_services;
  std::vector<std::string> removed_schedules;

  [[nodiscard]] bool empty() const {
    return workflows.empty() && removed_services.empty() && removed_schedules.empty() && jobs.empty() &&
           nodes.empty() && removed_nodes.empty() && !bookings && budget_news.empty() && pools.empty() &&
           !grid.carbon && !grid.price;
  }
};

}  // namespace muster
