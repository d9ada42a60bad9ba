#pragma once

#include <string>
#include <vector>

#include "model/job_spec.h"
#include "model/node.h"
#include "model/time.h"

namespace muster {

struct HostList {
  std::vector<std::string> names;
};

struct NodeEntry {
  HostList names;
  NodeDeclaration declared;
};

struct QueueConfig {
  std::string name;
};

struct PortRange {
  int first = 20000;  // Below Linux's ephemeral ports, which any outgoing connection may take.
  int last = 29399;   // Below torchrun's own defaults.
};

// A site's whole configuration. `format` hands out only ones that it has checked.
struct Config {
  std::string listen;
  std::string advertise;
  std::vector<std::string> admins;

  std::vector<NodeEntry> nodes;
  std::vector<QueueConfig> queues{{.name = "default"}};

  Environment env;
  std::string interface;
  PortRange ports;

  Duration keep_ended = 24h * 30;
  Duration node_grace = 5min;
};

}  // namespace muster
