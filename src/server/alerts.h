#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "control/cluster.h"
#include "net/loop.h"
#include "server/alert_events.h"

namespace muster::server {

// Tells the site's receivers of what has become durable. Each has a queue of its own, and a process at a time
// does the sending, so one that is dead or slow holds up nothing else.
class Alerts {
 public:
  Alerts(net::Loop& loop, const control::Cluster& cluster);
  ~Alerts();

  // After the configuration has changed. A receiver that is as it was keeps its queue.
  void configure();
  void publish(const Changes& changes, const control::JobTable::Snapshot& before);

 private:
  class Receiver;

  void send(Alert alert);

  net::Loop& loop_;
  const control::Cluster& cluster_;
  std::map<std::string, std::unique_ptr<Receiver>> receivers_;  // By their configuration.
  std::map<std::string, NodePtr> nodes_;                        // As they were last published.
  std::set<std::string> told_down_;  // After a restart all nodes come up, which is no news.
};

}  // namespace muster::server
