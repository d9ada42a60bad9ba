#pragma once

#include "control/cluster.h"

namespace muster::server {

// Puts submissions off while the server holds as much as it should. All else goes on, so that it drains.
class Headroom {
 public:
  // kUnavailable if it is full.
  [[nodiscard]] Result<> check(const control::Cluster& cluster, Instant now);

  // "it holds 5 jobs (`max_jobs`)". Empty unless it is full.
  [[nodiscard]] std::string why_full(const control::Cluster& cluster, Instant now);
  [[nodiscard]] std::int64_t refusals() const { return refusals_; }

 private:
  void measure(const Config& config, Instant now);

  Instant measured_at_;
  Bytes resident_;
  Bytes most_;
  Instant logged_at_;
  std::int64_t refusals_ = 0;
};

}  // namespace muster::server
