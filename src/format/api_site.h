#pragma once

#include "format/records.h"

// What a command must know of the cluster in order to put a request in muster's words.
namespace muster::api {

// A leaf queue, or a node set.
struct Destination {
  std::string name;
  std::optional<Duration> default_time;
  std::optional<Duration> max_time;
};

struct NodeSize {
  MilliCpus cpus;
  Bytes memory;
  Gpus gpus;
  std::string gpu_type;
  std::vector<std::string> node_sets;
  int nodes = 0;
};

struct Site {
  SlurmWords slurm;
  std::string user;
  std::string node;  // Whose agent carried the request, if any.
  std::string default_queue;
  std::vector<Destination> queues;
  std::vector<Destination> node_sets;
  std::vector<std::string> levels;
  Quantities resources;
  std::vector<NodeSize> sizes;
};

struct SiteQuery {
  bool sizes = false;
};

}  // namespace muster::api

namespace muster::format {

[[nodiscard]] const Record& record_of(Tag<api::Site>);
[[nodiscard]] const Record& record_of(Tag<api::SiteQuery>);

}  // namespace muster::format
