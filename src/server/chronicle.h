#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "format/api_views.h"
#include "net/loop.h"

namespace muster::server {

class Agents;
class Engine;

// Samples each queue's GPUs, and under the empty name the cluster's: often for the last hour, which it keeps,
// and now and then for the store. A queue that has and wants nothing costs nothing.
class Chronicle {
 public:
  static constexpr Duration kEvery = 10s;
  static constexpr Duration kStoredEvery = 5min;

  Chronicle(net::Loop& loop, Engine& engine, const Agents& agents);

  // With one for the present.
  [[nodiscard]] std::vector<api::HistoryPoint> recent(const std::string& queue) const;

 private:
  struct Course {
    std::deque<api::HistoryPoint> points;
    bool is_stored_as_blank = true;
  };

  [[nodiscard]] std::map<std::string, api::HistoryPoint> sample() const;
  void tick();

  Engine& engine_;
  const Agents& agents_;
  std::map<std::string, Course> courses_;
  std::int64_t ticks_ = 0;
  net::Timer timer_;
};

}  // namespace muster::server
