#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/job.h"
#include "model/sponsor.h"

namespace muster {

// How a replica is known to serve.
struct ReadinessCheck {
  std::string path;  // Must answer a GET with 2xx. If empty, its port need only take a connection.
  Duration every = 2s;
  Duration timeout = 5s;
  int failures = 3;            // In a row, by which it is no longer ready.
  Duration within = 10min;     // Of its start, or it has failed.
  Duration lost_after = 1min;  // Likewise if it has been ready, and is not for this long.
};

struct Autoscale {
  int least = 1;
  int most = 1;
  std::string metric;  // The service's own, in Prometheus' format. If empty, its GPUs' load in percent.
  std::string path = "/metrics";
  double target = 0;         // For each replica.
  Duration cooldown = 5min;  // For which the load must be low before any replica goes.
};

struct ServiceSpec {
  JobSpec replica;  // Its name is the service's.
  std::optional<int> replicas;
  ReadinessCheck ready;
  std::optional<Autoscale> autoscale;
  int max_surge = 1;
  int max_unavailable = 0;
  Duration drain = 10s;  // From leaving the endpoints until it is told to stop.
};

struct Revision {
  int number = 0;
  ServiceSpec spec;
  bool is_proven = false;  // It has served with no older replica left.
};

// A job that runs a service.
struct Replica {
  JobId job{};
  int revision = 0;
  int attempt = 0;  // Of which the next four speak.
  bool is_ready = false;
  bool was_ready = false;
  Instant since;
  std::string trouble;
  std::optional<Instant> retire_at;  // It is no endpoint any more, and is cancelled then.

  [[nodiscard]] bool serves() const { return is_ready && !retire_at; }
};

// What a check has found.
struct Readiness {
  bool is_ready = false;
  std::string trouble;
};

struct Service {
  std::string name;
  Sponsor owner;
  Instant created;
  int revisions = 0;
  Revision latest;
  std::optional<Revision> previous;  // The last before it that was proven.
  std::string halted;                // Why the update to `latest` has stopped, if it has.
  int wanted = 0;
  std::vector<Replica> replicas;
  int failures = 0;  // In a row.
  std::string last_failure;
  std::optional<Instant> retry_at;
  bool is_deleted = false;  // It is gone with its last replica.

  // Not stored.
  std::optional<double> load;  // Of a replica, on average.
  std::optional<Instant> low_since;
  int most_needed = 0;  // Since then.

  // That of which new replicas are made.
  [[nodiscard]] const Revision& active() const { return halted.empty() ? latest : *previous; }
  // One of a revision that is no longer known is looked after like the latest.
  [[nodiscard]] const ServiceSpec& spec_of(const Replica& replica) const {
    return previous && previous->number == replica.revision ? previous->spec : latest.spec;
  }
};

// Checks what is not its replicas' own.
[[nodiscard]] Result<> validate(const ServiceSpec& spec);

}  // namespace muster
