#pragma once

#include <optional>
#include <span>
#include <string>

#include "format/api_usage.h"

namespace muster::cli {

[[nodiscard]] std::string usage_text(const api::Usage& usage, std::optional<std::size_t> width);
[[nodiscard]] std::string budgets_table(std::span<const BudgetStatus> budgets,
                                        std::optional<std::size_t> width);

}  // namespace muster::cli
