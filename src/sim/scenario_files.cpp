#include "sim/scenario_files.h"

#include "format/grid_forecasts.h"
#include "sim/openb.h"

namespace muster::sim {

Result<> load_grid(GridSource& source, Optimize aim, const format::FileReader& read,
                   std::optional<Instant> start) {
  const Result<std::string> bytes = read(source.file);
  MUSTER_TRY(bytes);
  const Result<Series> series = format::parse_grid_sheet(*bytes, source, aim);
  MUSTER_TRY(series);
  const Instant first = series->steps().front().from;
  const bool covers_start = start >= first && start < series->steps().back().until;
  source.fixed = series->shifted(-(covers_start ? start.value_or(first) : first).time_since_epoch());
  return {};
}

Result<Scenario> load_scenario(const std::string& file, const format::FileReader& read,
                               std::optional<Instant> start) {
  const Result<std::string> text = read(file);
  MUSTER_TRY(text);
  if (std::optional<Result<Scenario>> nodes = read_openb_nodes(*text, file)) return std::move(*nodes);
  Result<Scenario> scenario = parse_scenario(*text, file);
  MUSTER_TRY(scenario);
  MUSTER_TRY(format::load_topology(scenario->config, file, read));
  for (const Optimize aim : {Optimize::kCarbon, Optimize::kCost}) {
    GridSource& source = scenario->config.source_of(aim);
    if (source.file.empty()) continue;
    source.file = format::path_beside(file, source.file);
    MUSTER_TRY(load_grid(source, aim, read, start));
  }
  return scenario;
}

}  // namespace muster::sim
