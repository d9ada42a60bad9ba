#pragma once

#include <map>
#include <string>

#include "model/config.h"
#include "model/ledger.h"

namespace muster {

// What ledger entries come to in money and in carbon. It stands alone, so any thread may use it.
class Footprint {
 public:
  Footprint() = default;
  Footprint(const Config& config, Series intensity);

  void set_intensity(Series intensity) { intensity_ = std::move(intensity); }

  [[nodiscard]] const Prices& prices() const { return prices_; }
  [[nodiscard]] bool knows_carbon() const { return !intensity_.empty() || !pool_intensities_.empty(); }

  // All are of the entry's part in that span.
  [[nodiscard]] double cost(const LedgerEntry& entry, Instant from, Instant until) const;
  // A GPU that is held is taken to draw the configured power, and a measurement corrects that: so it may be
  // negative. Time of which the intensity is not known counts for nothing.
  [[nodiscard]] double carbon_kg(const LedgerEntry& entry, Instant from, Instant until) const;
  [[nodiscard]] Duration time_without_intensity(const LedgerEntry& entry, Instant from, Instant until) const;

 private:
  [[nodiscard]] Series::Sum intensity_of(const LedgerEntry& entry, Instant from, Instant until) const;

  Prices prices_;
  double gpu_watts_ = 0;
  Series intensity_;
  std::map<std::string, double> pool_intensities_;
};

}  // namespace muster
