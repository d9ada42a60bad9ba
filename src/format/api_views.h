#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "format/api_cluster.h"

// What is needed to draw a cluster, compact enough for a large one.
namespace muster::api {

struct MapNode {
  std::string name;
  NodeState state = NodeState::kDown;
  std::vector<std::string> domains;
  std::string gpu_type;
  std::vector<int> queue;
  std::vector<int> load;
  GpuSet degrading;
  GpuSet failed;
  std::string note;
};

struct Map {
  Instant at;
  std::vector<std::string> levels;
  std::vector<std::string> queues;
  std::vector<MapNode> nodes;
};

struct TimelineQuery {
  Duration ahead = 24h;
  std::string queue;
  std::string user;
};

struct Bar {
  JobRef job;
  std::string name;
  std::string user;
  std::string queue;
  MilliGpus gpus;
  bool is_running = false;
  std::optional<Instant> start;
  std::optional<Instant> end;
};

struct Timeline {
  Instant at;
  std::vector<Bar> bars;
  std::int64_t more = 0;
  std::vector<Instant> times;
  std::vector<double> running;
  std::vector<double> reserved;
};

struct HistoryQuery {
  std::optional<Instant> since;
  std::string queue;
};

struct HistoryPoint {
  Instant at;
  double used = 0;
  double guarantee = 0;
  double borrowed = 0;
  double demand = 0;
  std::optional<double> busy;
};

struct History {
  std::vector<HistoryPoint> points;
};

struct GaugeQuery {
  std::optional<int> attempt;
};

// Each is the mean for one GPU.
struct GaugePoint {
  Instant at;
  std::optional<double> utilization;
  std::optional<double> memory_bytes;
  std::optional<double> watts;
  std::optional<double> nvlink_rate;
  std::optional<double> network_rate;
};

struct SpannedDomain {
  std::string level;
  std::string name;
  std::vector<int> ranks;
};

struct Gauges {
  std::vector<GaugePoint> points;
  std::vector<SpannedDomain> domains;
};

}  // namespace muster::api

namespace muster::format {

[[nodiscard]] const Record& record_of(Tag<api::Map>);
[[nodiscard]] const Record& record_of(Tag<api::TimelineQuery>);
[[nodiscard]] const Record& record_of(Tag<api::Timeline>);
[[nodiscard]] const Record& record_of(Tag<api::HistoryQuery>);
[[nodiscard]] const Record& record_of(Tag<api::HistoryPoint>);
[[nodiscard]] const Record& record_of(Tag<api::History>);
[[nodiscard]] const Record& record_of(Tag<api::GaugeQuery>);
[[nodiscard]] const Record& record_of(Tag<api::Gauges>);

}  // namespace muster::format
