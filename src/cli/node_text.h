#pragma once

#include <optional>
#include <span>
#include <string>

#include "format/api_cluster.h"

// Nodes, for people.
namespace muster::cli {

// Beneath the table, each warning once, with the nodes that have it.
[[nodiscard]] std::string nodes_table(std::span<const api::Node> nodes, Instant now,
                                      std::optional<std::size_t> width);
[[nodiscard]] std::string node_details(const api::Node& node, Instant now);

}  // namespace muster::cli
