#pragma once

#include <span>
#include <string>
#include <string_view>

#include "cli/command.h"

namespace muster::cli {

// All commands, or those whose first word is `family`.
[[nodiscard]] std::string overview(std::span<const Command> commands, std::string_view family = {});
[[nodiscard]] std::string help_for(const Command& command);

}  // namespace muster::cli
