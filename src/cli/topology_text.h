#pragma once

#include <optional>
#include <span>
#include <string>

#include "format/api_cluster.h"

namespace muster::cli {

// The domains as a tree, each with what it has free. Requires: the nodes have domains.
[[nodiscard]] std::string topology_tree(std::span<const api::Node> nodes, std::optional<std::size_t> width);

}  // namespace muster::cli
