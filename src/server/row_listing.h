#pragma once

#include "control/cluster.h"
#include "format/job_rows.h"
#include "model/standing.h"
#include "store/store.h"

// The three stages of a listing in rows. Only the second needs the deciding thread.
namespace muster::server {

struct Listed {
  JobPtr job;
  // If it stands for an array's elements that have never started, `job` is the first of them.
  std::string indices;
  std::optional<ReasonCode> reason;
  ReasonDetail detail = ReasonDetail::kNone;
  std::optional<Instant> reserved_start;
};

// `named` are the jobs that the query names.
[[nodiscard]] Result<std::vector<Listed>> find_listed(const api::RowQuery& query, const Sight& sight,
                                                      std::span<const JobPtr> named,
                                                      const control::JobTable::Snapshot& live,
                                                      store::Store& store);
void explain_listed(std::span<Listed> listed, const control::Cluster& cluster, Instant now);
[[nodiscard]] Result<std::string> write_listed(std::span<const Listed> listed, const api::RowQuery& query,
                                               const Sight& insight, store::Store& store);

}  // namespace muster::server
