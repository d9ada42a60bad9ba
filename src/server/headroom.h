#pragma once

#include "control/cluster.h"

namespace muster::server {

// Puts submissions off while the server holds as much as it should. All else goes on, so that it drains.
class Headroom {
 public:
  // kUnavailable if it is full.
  [[nodiscard]] Result<> check(const control::Cluster& cluster, Instant now);

 private:
  void measure(const Config& config, Instant now);

  Instant measured_at_;
  Bytes resident_;
  Bytes most_;
};

}  // namespace muster::server
