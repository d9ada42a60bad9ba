#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

namespace muster::server {

struct Histogram {
  explicit Histogram(std::vector<double> upper_bounds)
      : bounds(std::move(upper_bounds)), counts(bounds.size() + 1) {}

  void add(double value) {
    ++counts[std::ranges::lower_bound(bounds, value) - bounds.begin()];
    sum += value;
  }

  std::vector<double> bounds;
  std::vector<std::int64_t> counts;  // Up to each bound from the one before, and then beyond all.
  double sum = 0;
};

// How the server's own work goes, in seconds.
struct EngineTimes {
  Histogram turns{{0.0001, 0.001, 0.01, 0.1, 1, 10}};
  Histogram commits{{0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10}};
  std::int64_t failed_commits = 0;
};

}  // namespace muster::server
