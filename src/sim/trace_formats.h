#pragma once

#include <optional>
#include <string_view>

#include "sim/trace.h"

// Each gives nothing if the text is not in its format. An error begins with its line.
namespace muster::sim {

// sacct, Philly, Helios, openb and our own plain table.
[[nodiscard]] std::optional<Result<Trace>> read_table_trace(std::string_view text);
// The Standard Workload Format of the Parallel Workloads Archive.
[[nodiscard]] std::optional<Trace> read_swf(std::string_view text);

}  // namespace muster::sim
