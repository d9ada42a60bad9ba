#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "format/records.h"

// What a cluster's history says about its capacity, and about changes to it. Lengths of time are seconds.
namespace muster::api {

struct CapacityQuery {
  std::optional<Instant> since;
  std::optional<Instant> until;
  std::string queue;
};

// Jobs passing through the waiting line, or through the whole system.
struct Flow {
  std::int64_t arrivals = 0;
  std::int64_t departures = 0;
  std::int64_t at_start = 0;
  std::int64_t at_end = 0;
  double arrivals_per_hour = 0;
  double mean_time = 0;
  double mean_jobs = 0;
  double mean_gpus = 0;
  double predicted_jobs = 0;
  std::optional<double> error;
  std::vector<std::string> unsteady;
};

struct Capacity {
  Instant since;
  Instant until;
  Gpus gpus;
  Flow line;
  Flow system;
  std::vector<std::string> notes;
};

// What jobs would have asked for, where they could.
struct OptIn {
  bool spot = false;
  std::optional<Duration> deadline;
  Optimize optimize = Optimize::kNone;
};

struct WhatIfRequest {
  std::optional<Instant> since;
  std::optional<Instant> until;
  std::string config;
  std::map<std::string, std::string> files;
  std::map<std::string, int> add;
  HostList without;
  std::vector<std::string> peers;
  OptIn opt_in;
};

// How the period went, or would have.
struct Course {
  std::int64_t nodes = 0;
  Gpus gpus;
  std::int64_t started = 0;
  std::int64_t rejected = 0;
  std::int64_t preemptions = 0;
  std::int64_t sent_to_peers = 0;
  double mean_wait = 0;
  double p95_wait = 0;
  double gpu_hours = 0;
  double gpu_utilization = 0;
  std::string currency;
  std::optional<double> cost;
  std::optional<double> pool_bill;
  std::optional<double> carbon_kg;
};

// What one peer would take of the jobs.
struct PeerShare {
  std::string name;
  std::int64_t jobs = 0;
  std::optional<double> cost;
  std::string currency;
  std::optional<double> carbon_kg;
};

// Of a queue or a user.
struct Fortune {
  std::string name;
  std::int64_t jobs = 0;
  double real_wait = 0;
  double present_wait = 0;
  double other_wait = 0;
  std::int64_t sooner = 0;
  std::int64_t later = 0;
};

struct Fidelity {
  double tolerance = 0;
  double matching = 0;
  double mean_error = 0;
};

struct WhatIf {
  Instant since;
  Instant until;
  std::int64_t jobs = 0;
  std::string currency;
  Course real;
  Course present;
  Course other;
  std::vector<PeerShare> peers;
  std::vector<Fortune> queues;
  std::vector<Fortune> users;
  Fidelity fidelity;
  std::vector<std::string> notes;
};

}  // namespace muster::api

namespace muster::format {

[[nodiscard]] const Record& record_of(Tag<api::CapacityQuery>);
[[nodiscard]] const Record& record_of(Tag<api::Capacity>);
[[nodiscard]] const Record& record_of(Tag<api::WhatIfRequest>);
[[nodiscard]] const Record& record_of(Tag<api::WhatIf>);

}  // namespace muster::format
