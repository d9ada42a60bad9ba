#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/error.h"
#include "model/node.h"

namespace muster {

// Where a group's tasks may run, and where they would rather.
struct Placing {
  std::vector<std::string> prefer_gpu_type;  // The best first.
  bool mix_gpu_types = false;
  std::optional<Bytes> min_gpu_memory;
  Labels require;
  Labels prefer;
  std::vector<std::string> tolerate;
  HostList on_nodes;
  HostList exclude_nodes;
  bool exclusive = false;
  std::string within;
  std::optional<int> segment;
  std::string spread;

  friend auto operator<=>(const Placing&, const Placing&) = default;
};

// Checks what can be checked without knowing the cluster.
[[nodiscard]] Result<> validate(const Placing& placing, std::optional<int> nodes);

// "rack=r1, ib=yes".
[[nodiscard]] std::string to_text(const Labels& labels);
// What it insists on, as phrases that follow "2 nodes": "within one rack", "labelled ib=yes".
[[nodiscard]] std::vector<std::string> conditions_of(const Placing& placing);

}  // namespace muster
