#pragma once

#include <map>
#include <span>
#include <string>

#include "control/cluster.h"
#include "format/api_views.h"

namespace muster::server {

class Engine;
class Meter;

// Every GPU in its place, as a Surveyor finds them.
class Atlas {
 public:
  void begin(const Engine& engine, const Meter& meter);
  void add_node(const control::Cluster& cluster, const control::NodeStatus& status,
                std::span<const GpuReading> readings);
  void finish(const control::JobTable::Snapshot& jobs);

  // An api::Map.
  [[nodiscard]] const std::string& json() const { return json_; }

 private:
  [[nodiscard]] int position_of(const std::string& queue);

  api::Map map_;
  std::map<std::string, int> positions_;
  std::string json_;
};

}  // namespace muster::server
