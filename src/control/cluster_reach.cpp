// The part of Cluster that is about pools and the grid.
#include <fmt/core.h>

#include "control/cluster.h"
#include "control/machines.h"
#include "control/turn.h"

namespace muster::control {

void Cluster::machine_created(const std::string& node, Instant now) {
  const Turn turn(*state_, now);
  control::machine_created(*state_, node);
}

void Cluster::machine_gone(const std::string& node, Instant now) {
  const Turn turn(*state_, now);
  control::machine_gone(*state_, node);
}

void Cluster::provider_failed(const std::string& pool, std::span<const std::string> nodes,
                              const std::string& why, Instant now) {
  const Turn turn(*state_, now);
  control::provider_failed(*state_, pool, nodes, why);
}

void Cluster::close_pools() {
  if (!std::exchange(state_->pools.is_closing, true)) state_->pools.review.stir();
}

Result<> Cluster::retry_pool(const std::string& pool, Instant now) {
  const Turn turn(*state_, now);
  if (policy().find_pool(pool) == nullptr)
    return fail(ErrorCode::kNotFound, "there is no such pool", "`muster pools` lists them");
  PoolHistory& history = state_->pools.edit(pool);
  history.failures = 0;
  history.retry_at.reset();
  state_->pools.review.stir();
  return {};
}

std::vector<PoolStatus> Cluster::pools(Instant now) const {
  const Turn turn(*state_, now);
  std::vector<PoolStatus> all;
  all.reserve(config().pools.size());
  for (const Pool& pool : config().pools) all.push_back(status_of(*state_, pool));
  return all;
}

void Cluster::set_forecast(Optimize aim, GridForecast forecast) {
  state_->grid.of(aim) = state_->new_grid.of(aim) = std::make_shared<const GridForecast>(std::move(forecast));
  state_->deferrals.stir();
}

const GridForecasts& Cluster::grid() const { return state_->grid; }

Result<> check_keeps_machine(const Policy& policy, const Node& node) {
  const Pool* pool = policy.pool_of(node.name);
  // A provider that has never worked can't confirm the end of what it never made.
  const bool is_on = node.machine && !node.is_in(Machine::Phase::kOff) &&
                     (node.machine->created || !node.is_in(Machine::Phase::kStopping));
  const bool is_rented = is_on && node.machine->id != node.name;
  if (!is_rented || (pool != nullptr && pool->is_rented() && pool->name == node.machine->pool)) return {};
  return fail(
      ErrorCode::kConflict,
      fmt::format("node {} is a machine of pool '{}', which the configuration no longer has room for",
                  node.name, node.machine->pool),
      "it would run on, forgotten; keep the pool as it was, drain the node, and wait until it is off");
}

}  // namespace muster::control
