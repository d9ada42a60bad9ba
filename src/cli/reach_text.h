#pragma once

#include <optional>
#include <span>
#include <string>

#include "format/api_reach.h"

namespace muster::cli {

[[nodiscard]] std::string pools_text(const api::PoolList& list, Instant now,
                                     std::optional<std::size_t> width);
[[nodiscard]] std::string grid_text(const api::Grid& grid, Instant now, std::optional<std::size_t> width);
[[nodiscard]] std::string clusters_text(std::span<const api::Cluster> clusters, Instant now,
                                        std::optional<std::size_t> width);
[[nodiscard]] std::string bids_table(std::span<const Bid> bids, std::optional<std::size_t> width);

}  // namespace muster::cli
