#pragma once

#include <map>
#include <memory>
#include <string>

#include "net/loop.h"
#include "server/agents.h"
#include "server/engine.h"

namespace muster::server {

// Checks whether services' replicas are ready, and how busy they are. The checks go through the agents, so
// one that passes also says that the node is there. The core hears of readiness only when it changes.
class Prober {
 public:
  Prober(net::Loop& loop, Engine& engine, Agents& agents);
  ~Prober();

  void follow(const Changes& changes);
  // After the cluster was rebuilt.
  void start_over();

 private:
  class Watch;
  struct Watches {
    std::map<TaskId, std::unique_ptr<Watch>> of_replicas;
    Instant load_told;
  };

  void follow(const Service& service);
  void tell_of_load(const std::string& service, Duration at_most_every);

  net::Loop& loop_;
  Engine& engine_;
  Agents& agents_;
  std::map<std::string, Watches> services_;
};

}  // namespace muster::server
