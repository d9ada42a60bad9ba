#pragma once

#include <optional>
#include <string>
#include <vector>

#include "format/codec.h"
#include "model/budget.h"
#include "model/job.h"
#include "model/node.h"
#include "model/upkeep.h"

// What is worth an alert follows from a record as it was and as it is.
namespace muster::server {

struct Alert {
  std::string id;  // The same in each retry.
  AlertKind event = AlertKind::kJobStarted;
  Instant time;
  std::string cluster;
  std::string text;
  std::optional<JobRef> job;
  std::string job_name;
  std::string user;
  std::string queue;
  Notes notes;
  std::string node;
  std::optional<int> gpu;
};

[[nodiscard]] const format::Record& record_of(format::Tag<Alert>);

// Without their id, time and cluster. `before` is null for a record that is new.
[[nodiscard]] std::vector<Alert> alerts_about(const Job* before, const Job& job);
[[nodiscard]] std::vector<Alert> alerts_about(const Node& before, const Node& node);

[[nodiscard]] Alert alert_about(const BudgetStatus& budget);

[[nodiscard]] bool is_wanted(const AlertReceiver& receiver, AlertKind event);

}  // namespace muster::server
