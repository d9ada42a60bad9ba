#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "control/job_table.h"
#include "format/api_usage.h"
#include "model/footprint.h"
#include "model/standing.h"
#include "store/store.h"

namespace muster::server {

// All that a report needs besides the store. It stands alone, so any thread may use it.
struct UsageEnquiry {
  api::UsageQuery query;  // With both ends of its period.
  Instant now;
  std::set<std::string> queues;  // Within the query's, for entries that have no path.
  Sight sight;
  std::string asker;
  Footprint footprint;  // Without the grid's values, which the store has.
  control::JobTable::Snapshot live;
  std::vector<LedgerEntry> open;  // Measured, and not in the store.
  std::vector<std::pair<JobId, Instant>> idle_now;
};

[[nodiscard]] Result<api::Usage> report_usage(const UsageEnquiry& enquiry, store::Store& store,
                                              const std::function<bool()>& is_wanted);

}  // namespace muster::server
