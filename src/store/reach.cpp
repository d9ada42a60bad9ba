// The part of Store that keeps the pools' histories, the grid's values, and jobs on their way to peers.
#include <fmt/core.h>

#include <cmath>

#include "format/units.h"
#include "store/rows.h"
#include "store/store.h"

namespace muster::store {
namespace {

constexpr double kMillion = 1e6;

std::int64_t millionths(double value) { return std::llround(value * kMillion); }

std::string good_until_setting(Optimize aim) { return fmt::format("{}_good_until", format::name_of(aim)); }

// It replaces what was known from its start on. What lies before stays, as history.
Result<> write_forecast(Database& database, Optimize aim, const GridForecast& forecast) {
  MUSTER_TRY(write_setting(database, good_until_setting(aim), std::to_string(number(forecast.good_until))));
  if (forecast.series.empty()) return {};
  const std::int64_t start = number(forecast.series.steps().front().from);
  MUSTER_TRY(database.run("DELETE FROM grid WHERE aim = ? AND from_ms >= ?", {number(aim), start}));
  MUSTER_TRY(
      database.run("UPDATE grid SET until_ms = ?2 WHERE aim = ?1 AND until_ms > ?2", {number(aim), start}));
  for (const Series::Step& step : forecast.series.steps())
    MUSTER_TRY(database.run("INSERT INTO grid VALUES (?, ?, ?, ?)",
                            {number(aim), number(step.from), number(step.until), millionths(step.value)}));
  return {};
}

Database::OnRow into(std::vector<Dispatch>& dispatches) {
  return [&dispatches](const Row& row) -> Result<> {
    Result<Dispatch> dispatch = restored<Dispatch>(row, 1, "the job for a peer with the key");
    MUSTER_TRY(dispatch);
    dispatches.push_back(std::move(*dispatch));
    return {};
  };
}

}  // namespace

Result<> Store::write_reach(const Batch& batch) {
  if (!batch.changes.pools.empty())
    MUSTER_TRY(write_setting(*database_, "pools", stored(batch.changes.pools)));
  for (const Rental& rental : batch.changes.rentals)
    MUSTER_TRY(database_->run(
        "INSERT INTO rentals VALUES (?, ?, ?, ?, ?)",
        {rental.pool, rental.node, number(rental.from), number(rental.until), millionths(rental.price)}));
  for (const Optimize aim : {Optimize::kCarbon, Optimize::kCost}) {
    if (const auto& forecast = batch.changes.grid.of(aim))
      MUSTER_TRY(write_forecast(*database_, aim, *forecast));
  }
  for (const Dispatch& dispatch : batch.dispatches) {
    MUSTER_TRY(database_->run(
        "INSERT INTO dispatches VALUES (?, ?, ?, ?) ON CONFLICT (uid, retry_key) DO UPDATE"
        " SET settled_ms = excluded.settled_ms, record = excluded.record",
        {number(dispatch.owner.uid), dispatch.key,
         dispatch.is_settled() ? Parameter(number(dispatch.made)) : Parameter(nullptr), stored(dispatch)}));
  }
  return {};
}

Result<> Store::load_reach(const Settings& settings, SavedCluster& saved) {
  if (const auto pools = settings.find("pools"); pools != settings.end()) {
    auto histories = format::from_json<std::vector<PoolHistory>>(pools->second);
    if (!histories)
      return fail(ErrorCode::kStorage, "the store's record of pools is damaged: " + histories.error().message,
                  kLeftDamaged);
    saved.pools = std::move(*histories);
  }
  for (const Optimize aim : {Optimize::kCarbon, Optimize::kCost}) {
    const auto setting = settings.find(good_until_setting(aim));
    if (setting == settings.end()) continue;
    const Instant good_until{Duration{format::parse_integer(setting->second, 0, INT64_MAX).value_or(0)}};
    Result<Series> series = grid_values(
        aim, good_until - std::min(good_until.time_since_epoch(), limits::kForecastAhead), Instant::max());
    MUSTER_TRY(series);
    saved.grid.of(aim) = std::make_shared<const GridForecast>(std::move(*series), good_until);
  }
  return {};
}

Result<std::vector<Rental>> Store::rentals(Instant since, Instant until) {
  std::vector<Rental> all;
  MUSTER_TRY(database_->run("SELECT * FROM rentals WHERE until_ms > ? AND from_ms < ?",
                            {number(since), number(until)}, [&](const Row& row) -> Result<> {
                              all.push_back({.pool = std::string(row.text(0)),
                                             .node = std::string(row.text(1)),
                                             .from = Instant{Duration{row.integer(2)}},
                                             .until = Instant{Duration{row.integer(3)}},
                                             .price = static_cast<double>(row.integer(4)) / kMillion});
                              return {};
                            }));
  return all;
}

Result<Series> Store::grid_values(Optimize aim, Instant since, Instant until) {
  std::vector<Series::Step> steps;
  MUSTER_TRY(
      database_->run("SELECT from_ms, until_ms, millionths FROM grid WHERE aim = ? AND until_ms > ? AND "
                     "from_ms < ? ORDER BY from_ms",
                     {number(aim), number(since), number(until)}, [&](const Row& row) -> Result<> {
                       steps.push_back({.from = Instant{Duration{row.integer(0)}},
                                        .until = Instant{Duration{row.integer(1)}},
                                        .value = static_cast<double>(row.integer(2)) / kMillion});
                       return {};
                     }));
  return Series(std::move(steps));
}

Result<std::vector<Dispatch>> Store::open_dispatches() {
  std::vector<Dispatch> all;
  MUSTER_TRY(
      database_->run("SELECT retry_key, record FROM dispatches WHERE settled_ms IS NULL", {}, into(all)));
  return all;
}

Result<std::optional<Dispatch>> Store::find_dispatch(Uid owner, const std::string& key) {
  std::vector<Dispatch> found;
  MUSTER_TRY(database_->run("SELECT retry_key, record FROM dispatches WHERE uid = ? AND retry_key = ?",
                            {number(owner), key}, into(found)));
  return found.empty() ? std::nullopt : std::optional(std::move(found.front()));
}

Result<> Store::prune_reach(Instant dispatch_cutoff, Instant history_cutoff) {
  const auto old = database_->integer(
      "SELECT (SELECT count(*) FROM dispatches WHERE settled_ms < ?1)"
      " + (SELECT count(*) FROM grid WHERE until_ms < ?2) + (SELECT count(*) FROM rentals WHERE until_ms < "
      "?2)",
      {number(dispatch_cutoff), number(history_cutoff)});
  MUSTER_TRY(old);
  if (old->value_or(0) == 0) return {};
  return write([&]() -> Result<> {
    MUSTER_TRY(database_->run("DELETE FROM dispatches WHERE settled_ms < ?", {number(dispatch_cutoff)}));
    MUSTER_TRY(database_->run("DELETE FROM rentals WHERE until_ms < ?", {number(history_cutoff)}));
    return database_->run("DELETE FROM grid WHERE until_ms < ?", {number(history_cutoff)});
  });
}

}  // namespace muster::store
