#include "server/chart.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace muster::server {

void Chart::add(Instant at, const GpuReading& reading, double part, std::size_t most_points) {
  const auto position = [&] { return static_cast<std::size_t>(std::max<Duration>(at - start_, 0s) / step_); };
  while (position() >= most_points) halve();
  buckets_.resize(std::max(buckets_.size(), position() + 1));
  Bucket& bucket = buckets_[position()];
  bucket.weight += static_cast<float>(part);
  const std::optional<std::int64_t> memory =
      reading.memory_used ? std::optional(reading.memory_used->count) : std::nullopt;
  const std::array<std::optional<std::int64_t>, kGauges> values{reading.utilization, memory, reading.watts,
                                                                reading.nvlink_rate, reading.network_rate};
  for (std::size_t gauge = 0; gauge < kGauges; ++gauge) {
    is_read_.at(gauge) |= values.at(gauge).has_value();
    bucket.sums.at(gauge) += static_cast<float>(part * static_cast<double>(values.at(gauge).value_or(0)));
  }
}

void Chart::halve() {
  for (std::size_t at = 1; at < buckets_.size(); ++at) {
    const Bucket from = std::exchange(buckets_[at], {});
    Bucket& to = buckets_[at / 2];
    to.weight += from.weight;
    std::ranges::transform(to.sums, from.sums, to.sums.begin(), std::plus<>());
  }
  buckets_.resize((buckets_.size() + 1) / 2);
  step_ *= 2;
}

std::vector<api::GaugePoint> Chart::points() const {
  std::vector<api::GaugePoint> points;
  for (Instant at = start_; const Bucket& bucket : buckets_) {
    const auto mean = [&](std::size_t gauge) {
      return is_read_.at(gauge) ? std::optional<double>(std::round(bucket.sums.at(gauge) / bucket.weight))
                                : std::nullopt;
    };
    if (bucket.weight > 0) points.push_back({at, mean(0), mean(1), mean(2), mean(3), mean(4)});
    at += step_;
  }
  return points;
}

}  // namespace muster::server
