#pragma once

#include <functional>
#include <map>
#include <optional>

#include "control/job_table.h"
#include "format/api_views.h"

namespace muster::server {

// What runs and what is reserved, of the jobs that count. O(live jobs), on any thread.
[[nodiscard]] api::Timeline timeline_of(const control::JobTable::Snapshot& jobs,
                                        const std::map<JobId, std::optional<Instant>>& reserved_starts,
                                        const std::function<bool(const Job&)>& counts, Instant now,
                                        Duration ahead);

}  // namespace muster::server
