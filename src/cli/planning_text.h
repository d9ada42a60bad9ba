#pragma once

#include <optional>
#include <string>

#include "format/api_planning.h"

namespace muster::cli {

[[nodiscard]] std::string capacity_text(const api::Capacity& report, std::optional<std::size_t> width);
[[nodiscard]] std::string what_if_text(const api::WhatIf& report, std::optional<std::size_t> width);

}  // namespace muster::cli
