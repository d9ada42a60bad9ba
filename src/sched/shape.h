#pragma once

#include <compare>
#include <optional>
#include <string>
#include <vector>

#include "model/job_spec.h"

namespace muster::sched {

struct GroupShape {
  int nodes = 1;
  Gpus gpus_per_node;
  std::vector<std::string> gpu_type;
  std::optional<MilliCpus> cpus;
  std::optional<Bytes> memory;

  friend auto operator<=>(const GroupShape&, const GroupShape&) = default;
};

// All that placement knows of a job. Jobs of one shape are interchangeable, so they wait as one class.
struct Shape {
  Uid user{};
  std::vector<GroupShape> groups;

  friend auto operator<=>(const Shape&, const Shape&) = default;
};

// A group that names no number of nodes counts as one node.
[[nodiscard]] Shape shape_of(const JobSpec& spec, Uid user);

// "2 nodes with 8 h100 GPUs and 64 CPUs each".
[[nodiscard]] std::string to_text(const Shape& shape);

}  // namespace muster::sched
