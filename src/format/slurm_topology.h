#pragma once

#include <string>
#include <string_view>

#include "model/config.h"
#include "model/error.h"

namespace muster::format {

// Gives the configuration the levels and labels of a topology.conf, of switches or of blocks. If it names
// levels already, those are used in the place of the file's.
[[nodiscard]] Result<> import_topology(std::string_view text, const std::string& source, Config& config);

}  // namespace muster::format
