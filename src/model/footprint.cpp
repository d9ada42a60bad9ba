#include "model/footprint.h"

#include "model/policy.h"

namespace muster {
namespace {

double gpus_of(const LedgerEntry& entry) { return static_cast<double>(entry.micro_gpus) / 1e6; }

}  // namespace

Footprint::Footprint(const Config& config, Series intensity)
    : prices_(prices_of(config)), gpu_watts_(config.gpu_watts), intensity_(std::move(intensity)) {
  for (const Pool& pool : config.pools) {
    if (pool.carbon) pool_intensities_.emplace(pool.name, *pool.carbon);
  }
}

double Footprint::cost(const LedgerEntry& entry, Instant from, Instant until) const {
  if (entry.kind != LedgerEntry::Kind::kHeld || prices_.empty()) return 0;
  const Prices::Rates rates = prices_.rates(entry.gpu_type, entry.pool);
  return ((gpus_of(entry) * rates.gpu) + (static_cast<double>(entry.cpus.count) / 1e3 * rates.cpu)) *
         hours(until - from);
}

Series::Sum Footprint::intensity_of(const LedgerEntry& entry, Instant from, Instant until) const {
  const auto own = pool_intensities_.find(entry.pool);
  if (own == pool_intensities_.end()) return intensity_.sum(from, until);
  return {.known = until - from, .value_hours = own->second * hours(until - from)};
}

double Footprint::carbon_kg(const LedgerEntry& entry, Instant from, Instant until) const {
  const double supposed = gpus_of(entry) * gpu_watts_;
  double watts = entry.kind == LedgerEntry::Kind::kHeld ? supposed : 0;
  if (entry.kind == LedgerEntry::Kind::kMeasured && entry.milliwatts > 0)
    watts = (static_cast<double>(entry.milliwatts) / 1e3) - supposed;
  return watts == 0 ? 0 : watts * intensity_of(entry, from, until).value_hours / 1e6;
}

Duration Footprint::time_without_intensity(const LedgerEntry& entry, Instant from, Instant until) const {
  return until - from - intensity_of(entry, from, until).known;
}

}  // namespace muster
