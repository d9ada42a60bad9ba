#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdint>
#include <string>
#include <utility>

#include "model/config.h"

namespace muster::control {

// The ports of running attempts, by address, since several agents may share one machine.
class Ports {
 public:
  // Searches from a place that `seed` picks: a port that was just closed may not be usable again yet,
  // and two clusters on one machine should rarely meet. If the range is full, a port is shared.
  [[nodiscard]] std::vector<int> pick(const std::string& address, PortRange range, std::uint64_t seed,
                                      int count) const;

  void hold(const std::string& address, int port);
  void release(const std::string& address, int port);

 private:
  boost::unordered_flat_map<std::pair<int, std::string>, int> holders_;
};

}  // namespace muster::control
