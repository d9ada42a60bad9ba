#pragma once

#include <functional>
#include <string>
#include <vector>

#include "server/reports.h"
#include "server/routes.h"
#include "sim/past.h"

namespace muster::server {

// Which jobs a report is about. It stands alone, so any thread may use it.
struct Enquiry {
  sim::Period period;
  control::JobTable::Snapshot live;
  JobId first_ever{};
  std::function<bool(const Job&)> counts = [](const Job&) { return true; };
  bool keeps_whole_jobs = false;
  std::size_t most_jobs = limits::kListedJobs;
  std::vector<std::string> notes;
};

// By default, of the last week.
[[nodiscard]] Result<Enquiry> enquiry_for(const Services& services, std::optional<Instant> since,
                                          std::optional<Instant> until);

// Also moves the start of the period up to the cluster's first job, if that is later.
[[nodiscard]] Result<std::vector<sim::PastJob>> read_past(Enquiry& enquiry, store::Store& store,
                                                          const Reports::IsWanted& is_wanted);

}  // namespace muster::server
