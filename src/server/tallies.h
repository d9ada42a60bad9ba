#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "control/job_table.h"
#include "format/api_overview.h"
#include "model/changes.h"
#include "server/histogram.h"

namespace muster::server {

// What has happened since this server took the lead.
struct Tallies {
  struct OfQueue {
    std::int64_t submitted = 0;
    std::int64_t started = 0;
    double waited = 0;  // Seconds, until those first starts.
    std::map<Outcome, std::int64_t> attempts;
  };

  // `before` has the jobs as they were at the commit before.
  void add(const Changes& changes, const control::JobTable::Snapshot& before);
  [[nodiscard]] api::RecentWaits recent_waits(Instant now) const;

  boost::unordered_flat_map<std::string, OfQueue> queues;
  std::map<std::string_view, std::int64_t> requests;  // By the names of the routes.
  Histogram waits{{1, 10, 60, 300, 900, 3600, 4 * 3600, 12 * 3600, 24 * 3600, 7 * 24 * 3600}};
  std::deque<std::pair<Instant, double>> last_waits;
};

}  // namespace muster::server
