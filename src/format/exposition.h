#pragma once

#include <optional>
#include <string_view>

namespace muster::format {

// The sum of a metric's samples, whatever their labels, in Prometheus' text format. Nothing if it has no
// finite one.
[[nodiscard]] std::optional<double> sum_of_metric(std::string_view text, std::string_view name);

}  // namespace muster::format
