#pragma once

#include <optional>
#include <string>

#include "format/config_loading.h"
#include "sim/scenario.h"

// A scenario with the files that it names.
namespace muster::sim {

// Gives the source the values of its file. Time 0 is `start` if the file covers that, and else its first
// value.
[[nodiscard]] Result<> load_grid(GridSource& source, Optimize aim, const format::FileReader& read,
                                 std::optional<Instant> start);

// Of a scenario, a configuration or openb's list of nodes.
[[nodiscard]] Result<Scenario> load_scenario(const std::string& file, const format::FileReader& read,
                                             std::optional<Instant> start = std::nullopt);

}  // namespace muster::sim
