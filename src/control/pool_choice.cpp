#include "control/pool_choice.h"

#include <fmt/core.h>

#include <algorithm>

#include "model/progress.h"
#include "model/text.h"

namespace muster::control {
namespace {

Duration expected_length(const Job& job) { return job.spec->time ? work_left(job) : 1h; }

Exposure exposure_of(const State& state, const Job& job, const Pool& pool) {
  const JobSpec& spec = *job.spec;
  const auto rate = state.pools.reclaim_rates.find(pool.name);
  if (!pool.spot) return {};
  const double of_a_node = rate == state.pools.reclaim_rates.end()
                               ? state.pools.history_of(pool.name).reclaim_rate(0, state.now)
                               : rate->second;
  return {.reclaim_rate = of_a_node * spec.total_nodes(),
          .stretch = std::min(spec.checkpoint.value_or(Duration::max()), expected_length(job)),
          .restart = spec.is_elastic() ? spec.stop_grace() : pool.boot_time};
}

std::vector<const Pool*> suitable_pools(const State& state, const Job& job) {
  std::vector<const Pool*> pools;
  const std::uint64_t suitable = state.config().pools.empty() ? 0 : state.scheduler.pools_that_suit(job);
  for (const Pool& pool : state.config().pools) {
    if ((suitable & state.policy->bit_of(pool)) != 0) pools.push_back(&pool);
  }
  return pools;
}

bool is_backed_off(const State& state, const Pool& pool) {
  return state.pools.history_of(pool.name).retry_at > state.now;
}

std::string in(const State& state, Instant at) {
  return "in " + rounded(std::max<Duration>(at - state.now, 1s));
}

// A job that is to be cheap holds out for the site's own nodes, and none waits beyond its deadline.
Instant end_of_wait(const Job& job, const Pool& pool) {
  const JobSpec& spec = *job.spec;
  const Instant since =
      std::max({job.submit, job.released.value_or(job.submit), spec.begin.value_or(job.submit)});
  if (!spec.deadline || !spec.time) return since + pool.wait;
  const Instant last_chance = job.submit + *spec.deadline - work_left(job) - pool.time_to_join();
  const bool holds_out = spec.optimize == Optimize::kCost && pool.price > 0 && pool.is_rented() && !pool.spot;
  return holds_out ? last_chance : std::min(since + pool.wait, last_chance);
}

std::optional<Obstacle> lack_of_money(const State& state, const Job& job, const Pool& pool) {
  const double rent = rent_for(job, pool);
  const std::optional<BudgetStatus> budget =
      rent > 0 ? state.purses.short_of(job, rent, expected_length(job), state.pools.pledges, state.now)
               : std::nullopt;
  if (!budget) return std::nullopt;
  const double left = std::max(budget->amount - budget->spent, 0.0);
  return Obstacle{
      .text = fmt::format("would cost {} in {}, which the budget of {} can't spare: it has {} left{}",
                          budget->amount_text(rent), rounded(expected_length(job)), budget->holder(),
                          budget->amount_text(left), rent <= left ? ", and other jobs to pay for" : ""),
      .until = rent <= budget->amount ? budget->until : Instant::max()};
}

bool was_promised_a_place(const Job& job) {
  if (job.attempts.empty() || !job.attempts.back().displaced) return false;
  const Claim claim = job.attempts.back().displaced->claim;
  return claim == Claim::kGrowth || claim == Claim::kMove;
}

}  // namespace

int fewest_nodes(const JobSpec& spec) {
  return spec.is_elastic() ? *spec.groups[0].min_nodes : spec.total_nodes();
}

Instant at_risk_from(const State& state, const Job& job) {
  const JobSpec& spec = *job.spec;
  if (!spec.spot || !spec.deadline || !spec.time) return Instant::max();
  const std::vector<const Pool*> pools = suitable_pools(state, job);
  std::optional<Duration> on_spot;  // Until the worst reclaim is behind it.
  std::optional<Duration> fallback;
  for (const Pool* pool : pools) {
    const Exposure exposure = exposure_of(state, job, *pool);
    if (pool->spot) {
      on_spot = std::max(on_spot.value_or(0s), pool->boot_time + exposure.stretch + spec.stop_grace());
    } else if (!is_backed_off(state, *pool) && pool->most_nodes() >= fewest_nodes(spec)) {
      fallback = std::min(fallback.value_or(Duration::max()), pool->time_to_join());
    }
  }
  if (!on_spot || !fallback) return Instant::max();
  return job.submit + *spec.deadline - work_left(job) - *fallback - *on_spot;
}

std::uint64_t pools_too_dear(const State& state, const Job& job) {
  std::uint64_t dear = 0;
  for (const Pool& pool : state.config().pools)
    dear |= lack_of_money(state, job, pool) ? state.policy->bit_of(pool) : 0;
  return dear;
}

std::uint64_t shut_pools(const State& state, const Job& job) {
  if (state.config().pools.empty() || was_promised_a_place(job)) return 0;
  const bool is_at_risk = at_risk_from(state, job) <= state.now;
  const bool is_broke = state.purses.has_no_money_for(job);
  const auto judged = state.pools.too_dear.find(job.id);
  std::uint64_t shut = judged == state.pools.too_dear.end() ? pools_too_dear(state, job) : judged->second;
  for (const Pool& pool : state.config().pools) {
    if ((is_at_risk && pool.spot) || (is_broke && state.config().prices.rented.contains(pool.name)))
      shut |= state.policy->bit_of(pool);
  }
  return shut;
}

std::vector<const Pool*> pools_for(const State& state, const Job& job) {
  std::vector<const Pool*> pools = suitable_pools(state, job);
  std::ranges::sort(pools, {}, [&](const Pool* pool) {
    return std::pair(pool->price / exposure_of(state, job, *pool).efficiency(), pool);
  });
  return pools;
}

double rent_for(const Job& job, const Pool& pool) {
  if (!pool.is_rented()) return 0;
  const MilliGpus of_a_node = as_milli(pool.declared.gpus.value_or(DeclaredGpus{}).count);
  const MilliGpus gpus = job.spec->total_gpus();
  const double nodes = gpus > MilliGpus{0} && of_a_node > MilliGpus{0}
                           ? static_cast<double>(gpus.count) / static_cast<double>(of_a_node.count)
                           : job.spec->total_nodes();
  return pool.price * nodes * hours(expected_length(job));
}

std::optional<Obstacle> obstacle_to(const State& state, const Job& job, const Pool& pool) {
  if (state.pools.is_closing) return Obstacle{.text = "starts nothing, as muster is stopping"};
  if (pool.spot && at_risk_from(state, job) <= state.now)
    return Obstacle{.text = "is spot, and a reclaim would now put its deadline at risk"};
  if (std::optional<Obstacle> money = lack_of_money(state, job, pool)) return money;
  if (const PoolHistory history = state.pools.history_of(pool.name); history.retry_at > state.now) {
    return Obstacle{
        .text = fmt::format("is tried again {} ({})", in(state, *history.retry_at), history.trouble),
        .until = *history.retry_at};
  }
  const Instant until = end_of_wait(job, pool);
  if (job.attempts.empty() && job.spec->max_wait &&
      job.submit + *job.spec->max_wait < std::max(until, state.now) + pool.boot_time)
    return Obstacle{.text = "could start no node within its max_wait"};
  if (until > state.now) return Obstacle{.text = "starts nodes for it " + in(state, until), .until = until};
  if (const std::optional<Instant> own = state.scheduler.reserved_start(job.id);
      own && !job.element && *own <= state.now + pool.boot_time)
    return Obstacle{.text = "could start no node before then"};
  return std::nullopt;
}

std::string pool_remark(const State& state, const Job& job) {
  const auto found = state.pools.prospects.find(job.id);
  const PoolBook::Prospect* prospect = found == state.pools.prospects.end() ? nullptr : &found->second;
  std::vector<std::string> remarks;
  for (const Pool* pool : pools_for(state, job)) {
    if (prospect != nullptr && prospect->pool == pool->name) {
      remarks.push_back(fmt::format(
          "pool '{}' is starting {} for it, {}", pool->name, counted(prospect->nodes, "node"),
          prospect->ready > state.now ? "ready " + in(state, prospect->ready) : "due any moment"));
      break;
    }
    if (const std::optional<Obstacle> obstacle = obstacle_to(state, job, *pool)) {
      remarks.push_back(fmt::format("pool '{}' {}", pool->name, obstacle->text));
    } else if (const auto on = state.pools.nodes_on.find(pool->name);
               on != state.pools.nodes_on.end() &&
               on->second + job.spec->total_nodes() > pool->most_nodes()) {
      remarks.push_back(fmt::format("pool '{}' has {} of its {} on", pool->name, on->second,
                                    counted(pool->most_nodes(), "node")));
    }
  }
  return joined(remarks, "; ");
}

}  // namespace muster::control
