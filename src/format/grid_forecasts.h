#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "model/grid.h"

// Forecasts of carbon and of the price of power, as files and services give them. All come out in g/kWh or in
// money for a kWh. A gap of up to three hours is bridged, and a longer one stays unknown.
namespace muster::format {

// A column of times, which are UTC unless they say otherwise, and one of values. Its title may name the unit.
[[nodiscard]] Result<Series> parse_grid_sheet(std::string_view bytes, const GridSource& source, Optimize aim);

struct GridAnswer {
  Series series;
  std::optional<Instant> made;  // If the service says.
};
[[nodiscard]] Result<GridAnswer> parse_grid_answer(GridService service, std::string_view json);

// What a value in that unit is multiplied by. No unit is the usual one.
[[nodiscard]] Result<double> grid_unit_factor(std::string_view unit, Optimize aim);

}  // namespace muster::format
