#pragma once

#include <cmath>
#include <optional>
#include <string_view>

#include "sim/trace.h"

namespace muster::sim {

[[nodiscard]] inline Duration from_seconds(double seconds) { return Duration{std::llround(seconds * 1000)}; }

// Each reader gives nothing if the text is not in its format. An error begins with its line.

// sacct, Philly, Helios, openb and our own plain table.
[[nodiscard]] std::optional<Result<Trace>> read_table_trace(std::string_view text);
// The Standard Workload Format of the Parallel Workloads Archive.
[[nodiscard]] std::optional<Trace> read_swf(std::string_view text);

}  // namespace muster::sim
