#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cli/command.h"

// The shells' scripts are a few lines that ask muster itself, so they never fall behind it.
namespace muster::cli {

inline constexpr std::string_view kCompleteCommand = "complete";

// What may stand for the last of the words that follow `muster`. If nothing, the shell offers files.
[[nodiscard]] std::vector<std::string> completions(std::span<const Command> commands,
                                                   std::span<const std::string> words);

[[nodiscard]] Command completion_command();

}  // namespace muster::cli
