#pragma once

#include <optional>
#include <string_view>

#include "kube/json.h"
#include "model/resources.h"

namespace muster::kube {

inline constexpr std::string_view kGpuResource = "nvidia.com/gpu";

// What a pod takes, or a node has to give.
struct Demand {
  Resources basic;
  Quantities named;  // None is 0.

  void add(const Demand& other);
  void raise_to(const Demand& other);
  // How far it is above the other, in each that it is.
  [[nodiscard]] Demand beyond(const Demand& other) const;
  [[nodiscard]] bool empty() const { return basic == Resources{} && named.empty(); }

  friend bool operator==(const Demand&, const Demand&) = default;
};

// 500m, 2Gi, 1.5, 129e6, in units of which one has `parts`. It is rounded up, and bounded far above real use.
[[nodiscard]] std::optional<std::int64_t> parse_amount(std::string_view text, std::int64_t parts);

// From a map such as a node's `allocatable`.
[[nodiscard]] Demand demand_in(Json resources);
// With its init containers, its sidecars and its overhead, and one of the node's places for pods.
[[nodiscard]] Demand effective_request(Json pod_spec);

}  // namespace muster::kube
