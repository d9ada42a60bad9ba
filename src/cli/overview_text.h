#pragma once

#include <optional>
#include <string>

#include "format/api_overview.h"

namespace muster::cli {

// With `height`, the tables share what is left of that many lines.
[[nodiscard]] std::string overview_text(const api::Overview& overview, std::optional<std::size_t> width,
                                        std::optional<std::size_t> height);

}  // namespace muster::cli
