#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "sim/trace.h"
#include "sim/trace_row.h"

// The lists of Alibaba's cluster-trace-gpu-v2023, which is known as openb.
namespace muster::sim {

// A row of a list of pods. One without times says only what comes in which order.
[[nodiscard]] TraceJob read_openb_pod(TraceRow& row);

// A cluster of the list's nodes, or nothing if the text is no such list.
[[nodiscard]] std::optional<Result<Scenario>> read_openb_nodes(std::string_view bytes,
                                                               const std::string& source);

}  // namespace muster::sim
