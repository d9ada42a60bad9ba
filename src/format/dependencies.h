#pragma once

#include <string>
#include <string_view>

#include "model/dependency.h"
#include "model/error.h"

namespace muster::format {

// ended:12, started:12_3+5m, namesakes.
[[nodiscard]] Result<Dependency> parse_dependency(std::string_view text);
[[nodiscard]] std::string dependency_text(const Dependency& dependency);

}  // namespace muster::format
