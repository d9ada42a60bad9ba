#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "sim/page.h"
#include "sim/trace.h"

// What `muster sim` prints of one run, or of two side by side.
namespace muster::roles {

[[nodiscard]] std::string report_as_text(std::span<const sim::Run> runs);
[[nodiscard]] std::string report_as_json(std::span<const sim::Run> runs,
                                         const std::optional<sim::Trace>& trace);
[[nodiscard]] std::vector<std::string> notes_on(const sim::Trace& trace);

}  // namespace muster::roles
