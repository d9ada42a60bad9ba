#include "cli/reach_text.h"

#include <fmt/core.h>

#include "cli/reports.h"
#include "cli/table.h"
#include "model/text.h"
#include "os/clock.h"

namespace muster::cli {
namespace {

std::string kind_of(const PoolStatus& pool) {
  if (!pool.is_rented) return "own";
  return pool.spot ? "spot" : "on-demand";
}

Series series_of(const std::optional<api::GridOutlook>& outlook) {
  std::vector<Series::Step> steps;
  for (const api::GridPoint& point :
       outlook ? std::span<const api::GridPoint>(outlook->points) : std::span<const api::GridPoint>())
    steps.push_back({.from = point.from, .until = point.until, .value = point.value});
  return Series(std::move(steps));
}

std::string hour_text(const Series& series, Instant from, int decimals) {
  const Series::Sum sum = series.sum(from, from + 1h);
  return sum.known > 0s ? fmt::format("{:.{}f}", sum.value_hours / hours(sum.known), decimals) : "";
}

std::string state_of(std::string_view what, const api::GridOutlook& outlook, Instant now) {
  const std::string state =
      outlook.good_until ? "goes stale in " + rounded(std::max<Duration>(*outlook.good_until - now, 0s))
                         : "is missing or stale, so no job is deferred for it";
  return fmt::format("the forecast of {}, from {}, {}{}{}", what, outlook.source, state,
                     outlook.trouble.empty() ? "" : "; the last try failed: ", outlook.trouble);
}

}  // namespace

std::string pools_text(const api::PoolList& list, Instant now, std::optional<std::size_t> width) {
  Table table({{.title = "POOL", .cut_to = 10},
               {.title = "KIND", .dropped_at = 3},
               {.title = "UP", .right = true},
               {.title = "IDLE", .right = true},
               {.title = "STARTING", .right = true},
               {.title = "STOPPING", .right = true, .dropped_at = 4},
               {.title = "RANGE", .right = true},
               {.title = "PRICE", .right = true},
               {.title = "NODE HOURS", .right = true, .dropped_at = 2},
               {.title = "BILL", .right = true},
               {.title = "RECLAIMED", .right = true, .dropped_at = 1}});
  std::vector<std::string> notes;
  for (const PoolStatus& pool : list.pools) {
    const auto money = [&](double amount) { return pool.price > 0 ? money_text(amount, list.currency) : ""; };
    table.add({pool.name, kind_of(pool), std::to_string(pool.up), std::to_string(pool.idle),
               std::to_string(pool.starting), std::to_string(pool.stopping),
               fmt::format("{}-{}", pool.min_nodes, pool.max_nodes), money(pool.price),
               fmt::format("{:.2f}", pool.node_hours), money(pool.bill),
               pool.spot ? fmt::format("{} of {}", pool.reclaimed, pool.started) : ""});
    if (pool.retry_at) {
      notes.push_back(fmt::format("{} is tried again in {}: {}", pool.name,
                                  rounded(std::max<Duration>(*pool.retry_at - now, 1s)), pool.trouble));
    } else if (!pool.trouble.empty()) {
      notes.push_back(fmt::format("the last trouble of {}: {}", pool.name, pool.trouble));
    }
  }
  return table.render(width) + (notes.empty() ? "" : "\n") + notes_text(notes, width);
}

std::string grid_text(const api::Grid& grid, Instant now, std::optional<std::size_t> width) {
  constexpr int kHoursShown = 48;
  const std::string price_title = grid.currency.empty() ? "PRICE/KWH" : grid.currency + "/KWH";
  Table table({{.title = "FROM"}, {.title = "G/KWH", .right = true}, {.title = price_title, .right = true}});
  const Series carbon = series_of(grid.carbon);
  const Series price = series_of(grid.power_price);
  for (int hour = 0; hour < kHoursShown; ++hour) {
    const Instant from = std::chrono::floor<std::chrono::hours>(now) + (1h * hour);
    const std::string when = os::local_time(from);
    std::vector<std::string> cells{when.substr(0, when.rfind(':')), hour_text(carbon, from, 0),
                                   hour_text(price, from, 3)};
    if (!cells[1].empty() || !cells[2].empty()) table.add(std::move(cells));
  }
  std::vector<std::string> notes;
  if (grid.carbon) notes.push_back(state_of("carbon", *grid.carbon, now));
  if (grid.power_price) notes.push_back(state_of("prices", *grid.power_price, now));
  return (carbon.empty() && price.empty() ? "" : table.render(width) + "\n") + notes_text(notes, width);
}

std::string clusters_text(std::span<const api::Cluster> clusters, Instant now,
                          std::optional<std::size_t> width) {
  Table table({{.title = "CLUSTER"}, {.title = "SERVER", .cut_to = 16}, {.title = "STATE", .cut_to = 30}});
  std::vector<std::string> notes;
  for (const api::Cluster& cluster : clusters) {
    const char* fine = cluster.is_this ? "this one" : "takes your jobs";
    table.add({cluster.name, cluster.server, cluster.trouble.empty() ? fine : cluster.trouble});
    for (const api::UndeliveredJob& job : cluster.undelivered)
      notes.push_back(fmt::format("{} has {} the job {}of {}, given to it {} ago ({})", cluster.name,
                                  job.is_refused ? "in the end refused" : "yet to confirm",
                                  job.name.empty() ? "" : in_quotes(job.name) + " ", job.user,
                                  rounded(std::max<Duration>(now - job.since, 0s)), job.trouble));
  }
  return table.render(width) + (notes.empty() ? "" : "\n") + notes_text(notes, width);
}

std::string bids_table(std::span<const Bid> bids, std::optional<std::size_t> width) {
  Table table({{.title = "CLUSTER"},
               {.title = "STARTS"},
               {.title = "COST", .right = true},
               {.title = "CO2", .right = true},
               {.title = "REMARK", .cut_to = 30}});
  for (const Bid& bid : bids) {
    std::string start = bid.refusal ? "-" : "some day";
    if (bid.wait) start = bid.wait < 1s ? "now" : "in " + rounded(*bid.wait);
    const char* verdict = &bid == bids.data() ? "it would go here" : "";
    table.add({bid.cluster, std::move(start), bid.cost ? money_text(*bid.cost, bid.currency) : "",
               bid.carbon_kg ? mass_text(*bid.carbon_kg) : "", bid.refusal ? bid.refusal->message : verdict});
  }
  return table.render(width);
}

}  // namespace muster::cli
