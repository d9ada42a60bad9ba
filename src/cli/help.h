#pragma once

#include <span>
#include <string>
#include <string_view>

#include "cli/command.h"

namespace muster::cli {

// All commands, or those whose first word is `family`.
[[nodiscard]] std::string overview(std::span<const Command> commands, std::string_view family = {});
[[nodiscard]] std::string help_for(const Command& command);

// "-q, --queue QUEUE", indented if it has no letter.
[[nodiscard]] std::string term_for(const Flag& flag);
[[nodiscard]] std::string usage_of(const Command& command);

}  // namespace muster::cli
