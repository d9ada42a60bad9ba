#pragma once

#include <span>
#include <string>

#include "cli/command.h"

namespace muster::cli {

// `muster manual FOLDER` is for packagers, and is in no help.
inline constexpr std::string_view kManualCommand = "manual";

// muster.1, and a page such as muster-node-drain.1 for each command.
[[nodiscard]] Result<> write_manual(std::span<const Command> commands, const std::string& folder);

}  // namespace muster::cli
