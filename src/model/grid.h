#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/error.h"
#include "model/job_spec.h"

// How clean the site's power is over time, in g/kWh, and what a kWh of it costs.
namespace muster {

// A value for each of some spans of time. There may be gaps between them.
class Series {
 public:
  struct Step {
    Instant from;
    Instant until;
    double value = 0;
  };

  Series() = default;
  // Requires: they are in order, and don't overlap.
  explicit Series(std::vector<Step> steps);
  [[nodiscard]] static Series hourly(std::span<const double> values);

  [[nodiscard]] bool empty() const { return steps_.empty(); }
  [[nodiscard]] const std::vector<Step>& steps() const { return steps_; }
  // Those that overlap the span. This and the next two are O(log steps).
  [[nodiscard]] std::span<const Step> steps_in(Instant from, Instant until) const;

  struct Sum {
    Duration known{};
    double value_hours = 0;  // Over that time.
  };
  [[nodiscard]] Sum sum(Instant from, Instant until) const;
  // Nothing unless all of the span is known.
  [[nodiscard]] std::optional<double> mean(Instant from, Instant until) const;

  [[nodiscard]] Series shifted(Duration by) const;

 private:
  [[nodiscard]] Sum sum_until(Instant time) const;

  std::vector<Step> steps_;
  std::vector<Sum> before_;  // Each step.
};

enum class GridService : std::uint8_t { kElectricityMaps, kWattTime, kBritishGrid };

// Where a forecast comes from: `hourly`, a file or a service.
struct GridSource {
  std::vector<double> hourly;  // From time 0, which suits only a scenario.
  std::string file;
  std::string column;
  std::string unit;
  std::optional<GridService> service;
  std::string url;
  std::string zone;
  std::string token;
  std::string user;
  std::string password;
  Duration every = 15min;
  Duration stale_after = 6h;

  Series fixed;  // For a replay, what `hourly`, the file or the history says.

  [[nodiscard]] bool empty() const { return hourly.empty() && file.empty() && !service; }
};

struct GridForecast {
  Series series;
  Instant good_until = Instant::max();
};

struct GridForecasts {
  std::shared_ptr<const GridForecast> carbon;  // Either may be null.
  std::shared_ptr<const GridForecast> price;

  // Requires: it is carbon or cost.
  [[nodiscard]] auto& of(Optimize aim) { return aim == Optimize::kCarbon ? carbon : price; }
  [[nodiscard]] const auto& of(Optimize aim) const { return aim == Optimize::kCarbon ? carbon : price; }
};

[[nodiscard]] Result<> validate(const GridSource& source, Optimize aim);

// "350 g", "1.2 kg", "4.5 t".
[[nodiscard]] std::string mass_text(double kilograms);

}  // namespace muster
