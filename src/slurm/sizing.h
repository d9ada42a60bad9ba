#pragma once

#include "format/api_site.h"
#include "slurm/options.h"

// Slurm's users count tasks, and muster counts what each node gives. This works out one from the other.
namespace muster::slurm {

// The options that say how large a job or a step is.
struct Size {
  std::optional<int> least_nodes;
  std::optional<int> most_nodes;
  std::optional<int> tasks;
  std::optional<int> tasks_per_node;
  std::optional<int> tasks_per_gpu;
  std::optional<int> cpus_per_task;
  std::optional<int> cpus_per_gpu;
  std::optional<int> least_cpus;
  std::optional<int> gpus;
  std::optional<int> gpus_per_node;
  std::optional<int> gpus_per_task;
  std::string gpu_type;
  std::optional<Bytes> memory;  // Zero for all of a node's.
  std::optional<Bytes> memory_per_cpu;
  std::optional<Bytes> memory_per_gpu;
  Quantities resources;
  bool overcommit = false;
  HostList on_nodes;
  HostList exclude_nodes;

  // Whether the sizes of the cluster's nodes have a say.
  [[nodiscard]] bool depends_on_nodes() const;
};

[[nodiscard]] Result<Size> read_size(const Given& given);
// A host list, or with a slash in it a file of them.
[[nodiscard]] Result<HostList> parse_hosts(const std::string& text, bool is_file);

struct Layout {
  std::vector<TaskGroup> groups;
  std::vector<std::int64_t> tasks;  // On each node.
};

// On the fewest nodes that it allows and that are large enough, as evenly as can be. If there are none, the
// server will say so.
[[nodiscard]] Result<Layout> lay_out(Size size, const api::Site& site, const std::string& node_set);

}  // namespace muster::slurm
