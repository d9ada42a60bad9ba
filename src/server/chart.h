#pragma once

#include <array>
#include <vector>

#include "format/api_views.h"

namespace muster::server {

// An attempt's readings from its start, in a bounded number of points: they grow coarser as it runs.
class Chart {
 public:
  explicit Chart(Instant start) : start_(start) {}

  // `part` is how much of that card the attempt has.
  void add(Instant at, const GpuReading& reading, double part, std::size_t most_points);
  [[nodiscard]] std::vector<api::GaugePoint> points() const;

 private:
  static constexpr std::size_t kGauges = 5;
  struct Bucket {
    float weight = 0;
    std::array<float, kGauges> sums{};
  };

  void halve();

  Instant start_;
  Duration step_ = 10s;
  std::vector<Bucket> buckets_;
  std::array<bool, kGauges> is_read_{};
};

}  // namespace muster::server
