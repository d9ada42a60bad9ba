#pragma once

#include <cstdint>
#include <string>

#include "server/survey.h"
#include "server/tallies.h"

namespace muster::server {

// Copies, so that any thread may read them.
struct ServerFigures {
  Tallies tallies;
  EngineTimes times;
  std::int64_t epoch = 0;
  std::int64_t put_off = 0;
  std::optional<api::KubernetesStatus> kubernetes;
  std::vector<PoolStatus> pools;
};

// In Prometheus's text format. No label has a user, a job or a node, or anything else that the configuration
// does not bound.
[[nodiscard]] std::string metrics_text(const Survey& survey, const ServerFigures& server);

}  // namespace muster::server
