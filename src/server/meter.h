#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/changes.h"
#include "model/ledger.h"
#include "server/chart.h"

namespace muster::server {

class Engine;

// Credits the readings in heartbeats to the attempts that hold those GPUs. They reach the ledger on the hour,
// at an attempt's end and when the server stops, so a crash loses at most an hour of them.
class Meter {
 public:
  static constexpr int kIdlePercent = 5;

  explicit Meter(Engine& engine) : engine_(engine) {}
  Meter(const Meter&) = delete;
  Meter& operator=(const Meter&) = delete;
  ~Meter();

  // They stand for the time since the node's last ones.
  void take(const std::string& node, std::span<const GpuReading> readings, Instant since, Instant now);
  void follow(const Changes& changes);

  // What the ledger has yet to get.
  [[nodiscard]] std::vector<LedgerEntry> open_entries() const;
  // Jobs of which no GPU has been busy since the time given with each, if that is before `before`.
  [[nodiscard]] std::vector<std::pair<JobId, Instant>> idle_jobs(Instant before) const;
  // None unless that attempt runs.
  [[nodiscard]] std::vector<api::GaugePoint> points_of(JobId job, int attempt) const;

 private:
  // Of one model. Each sum is of an amount times milliseconds.
  struct Slice {
    std::string gpu_type;
    Instant start;
    Instant end;
    double gpus = 0;
    double busy = 0;
    double watts = 0;
  };
  struct Gauge {
    int attempt = 0;
    Chart chart;
    Instant last_busy;
    std::optional<Instant> last_read;  // Of how busy it is.
    std::vector<Slice> slices;
  };

  void credit(const Job& job, const Task& task, const GpuReading& reading, double held, Instant since,
              Instant now);
  [[nodiscard]] static LedgerEntry entry_of(const Job& job, int attempt, const Slice& slice);
  void close(const Job& job, const Gauge& gauge);

  Engine& engine_;
  boost::unordered_flat_map<JobId, Gauge> gauges_;
};

}  // namespace muster::server
