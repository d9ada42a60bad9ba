#include "model/grid.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "model/limits.h"
#include "model/text.h"

namespace muster {

Series::Series(std::vector<Step> steps) : steps_(std::move(steps)) {
  before_.reserve(steps_.size());
  for (Sum sum; const Step& step : steps_) {
    before_.push_back(sum);
    sum.known += step.until - step.from;
    sum.value_hours += step.value * hours(step.until - step.from);
  }
}

Series Series::hourly(std::span<const double> values) {
  std::vector<Step> steps;
  steps.reserve(values.size());
  for (Instant from; const double value : values) {
    steps.push_back({.from = from, .until = from + 1h, .value = value});
    from += 1h;
  }
  return Series(std::move(steps));
}

std::span<const Series::Step> Series::steps_in(Instant from, Instant until) const {
  const auto first = std::ranges::upper_bound(steps_, from, {}, &Step::until);
  return {first, std::ranges::lower_bound(first, steps_.end(), until, {}, &Step::from)};
}

Series::Sum Series::sum_until(Instant time) const {
  const auto begun = std::ranges::upper_bound(steps_, time, {}, &Step::from) - steps_.begin();
  if (begun == 0) return {};
  const Step& last = steps_[begun - 1];
  const Duration part = std::min(time, last.until) - last.from;
  return {.known = before_[begun - 1].known + part,
          .value_hours = before_[begun - 1].value_hours + (last.value * hours(part))};
}

Series::Sum Series::sum(Instant from, Instant until) const {
  const Sum earlier = sum_until(from);
  const Sum all = sum_until(until);
  return {.known = all.known - earlier.known, .value_hours = all.value_hours - earlier.value_hours};
}

std::optional<double> Series::mean(Instant from, Instant until) const {
  const Sum within = sum(from, until);
  if (from >= until || within.known < until - from) return std::nullopt;
  return within.value_hours / hours(within.known);
}

Series Series::shifted(Duration by) const {
  std::vector<Step> steps = steps_;
  for (Step& step : steps) step = {.from = step.from + by, .until = step.until + by, .value = step.value};
  return Series(std::move(steps));
}

Result<> validate(const GridSource& source, Optimize aim) {
  const auto invalid = [](std::string message, std::string hint = {}) {
    return fail(ErrorCode::kInvalid, std::move(message), std::move(hint));
  };
  if (std::ranges::count(std::array{!source.hourly.empty(), !source.file.empty(), source.service.has_value()},
                         true) > 1)
    return invalid("give only one of hourly, file and service");
  if (source.empty() && !(source.url + source.zone + source.column).empty())
    return invalid("it names no source", "add `file` or `service`");
  if (source.every < 1s || source.stale_after > limits::kForecastAhead)
    return invalid("`every` must be at least 1s, and stale_after at most 31d");
  if (source.stale_after < source.every)
    return invalid("it would be stale after " + to_text(source.stale_after) + ", before it is read again",
                   "raise stale_after, or lower `every`");
  if (aim == Optimize::kCarbon && std::ranges::any_of(source.hourly, [](double grams) { return grams < 0; }))
    return invalid("an intensity can't be negative");
  if (!source.service) return {};
  if (aim == Optimize::kCost) return invalid("those services give no prices", "name a CSV `file`");
  if (source.url.empty())
    return invalid("the service needs its `url`, since muster contacts none that it is not told of");
  if (source.service != GridService::kBritishGrid && source.zone.empty())
    return invalid("the service needs a `zone`, such as DE or CAISO_NORTH");
  if (source.service == GridService::kElectricityMaps && source.token.empty())
    return invalid("Electricity Maps needs a `token`");
  if (source.service == GridService::kWattTime && (source.user.empty() || source.password.empty()))
    return invalid("WattTime needs a `user` and a `password`");
  return {};
}

std::string mass_text(double kilograms) {
  if (kilograms < 1) return fmt::format("{:.0f} g", kilograms * 1000);
  return kilograms < 1000 ? fmt::format("{:.1f} kg", kilograms) : fmt::format("{:.1f} t", kilograms / 1000);
}

}  // namespace muster
