#pragma once

#include <string>

#include "cli/command.h"

namespace muster::roles {

inline constexpr cli::Flag kLogFormatFlag{
    .name = "log_format", .value = "FORMAT", .help = "text or json; default: MUSTER_LOG_FORMAT, else text"};

// As os::set_up_log, in the format that was asked for. Agents that this process starts get the same.
[[nodiscard]] Result<> set_up_log(const cli::Invocation& invocation, std::string who, bool quiet);

}  // namespace muster::roles
