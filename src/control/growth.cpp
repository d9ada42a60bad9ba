#include "control/growth.h"

#include <algorithm>
#include <array>
#include <set>
#include <tuple>

#include "control/machines.h"
#include "control/pool_choice.h"
#include "sched/rehearsal.h"

namespace muster::control {
namespace {

using Phase = Machine::Phase;
using sched::Rehearsal;

constexpr std::size_t kJobsLookedAt = 4096;
constexpr int kSeatsTried = 16'384;
// A review that has tried so many seats is followed by a millisecond of rest.
constexpr int kSeatsForEachRest = 2;
constexpr int kSeatsWithoutRest = 32;

struct Batch {
  const Pool* pool = nullptr;
  std::vector<std::string> nodes;
  std::string why;
};

struct Plan {
  std::vector<Batch> batches;
  std::set<std::string> needed;   // By jobs that wait for other nodes too.
  std::set<std::string> kept_on;  // Pools of which no node is released.
  JobId keep_for{};               // A gang that others would keep from ever having enough of a pool's nodes.
  std::vector<std::string> kept;
  int seats_tried = 0;
};

// What a pool could still start.
struct Stock {
  std::vector<std::string> off;
  std::size_t most = 0;
  int serving = 0;  // Starting or up, and to stay so.
};

Stock stock_of(const State& state, const Pool& pool) {
  Stock stock;
  int on = 0;
  for (const std::string& name : state.policy->nodes_of(pool)) {
    const Node& node = *state.nodes.at(name).node;
    if (node.is_in(Phase::kOff) && !node.drain) stock.off.push_back(name);
    on += node.is_in(Phase::kOff) ? 0 : 1;
    stock.serving += !node.is_in(Phase::kOff) && !node.is_in(Phase::kStopping) && !node.drain ? 1 : 0;
  }
  stock.most = std::min<std::size_t>(std::max(pool.most_nodes() - on, 0), stock.off.size());
  return stock;
}

std::vector<std::string> nodes_in(const State& state, const Pool& pool, Phase phase) {
  std::vector<std::string> names;
  std::ranges::copy_if(state.policy->nodes_of(pool), std::back_inserter(names), [&](const std::string& name) {
    const Node& node = *state.nodes.at(name).node;
    return node.is_in(phase) && !node.drain && !node.machine->reclaim_at;
  });
  return names;
}

std::vector<std::string> starting_nodes(const State& state) {
  std::vector<std::string> names;
  for (const Pool& pool : state.config().pools)
    std::ranges::move(nodes_in(state, pool, Phase::kStarting), std::back_inserter(names));
  return names;
}

class Planner {
 public:
  explicit Planner(State& state) : state_(state), rehearsal_(state.scheduler.board(), starting_nodes(state)) {
    for (const Pool& pool : state.config().pools) stocks_[&pool] = stock_of(state, pool);
  }

  Plan plan() && {
    for (const std::vector<Rehearsal::Turn>& alike : rehearsal_.line(kJobsLookedAt)) serve_all(alike);
    for (const JobId id : rehearsal_.growable()) top_up(state_.job(id));
    for (const Pool& pool : state_.config().pools) keep_least(pool);
    return std::move(plan_);
  }

 private:
  // What stops one stops those behind it, unless a deadline makes its case its own.
  void serve_all(std::span<const Rehearsal::Turn> alike) {
    for (bool is_hopeless = false; const Rehearsal::Turn& turn : alike) {
      const bool has_deadline = state_.job(turn.job).spec->deadline.has_value();
      if (plan_.seats_tried > kSeatsTried) return;
      if (has_deadline || !is_hopeless) is_hopeless |= !serve(turn) && !has_deadline;
    }
  }

  bool serve(const Rehearsal::Turn& turn) {
    const Job& job = state_.job(turn.job);
    const std::vector<const Pool*> pools = pools_for(state_, job);
    std::int64_t count = turn.stands_for;
    if (const std::optional<std::int64_t> cap = job.element ? job.spec->array->most_running : std::nullopt)
      count = std::min(count, *cap - state_.job(job.submission()).array->running);
    if (!state_.config().budgets.empty()) state_.pools.too_dear[job.id] = pools_too_dear(state_, job);
    Rehearsal::Wish wish{.shut_pools = shut_pools(state_, job)};
    // Pledges and a pool's failure change what is shut, which the job's place in line must hear of first.
    if (state_.scheduler.terms_of(job.id)->shut_pools != wish.shut_pools) {
      state_.timers.insert({.at = state_.now, .kind = Timer::Kind::kTerms, .job = job.submission()});
      return true;
    }
    for (; count > 0; --count, wish.is_itself = false) {
      if (!wish.is_itself) wish.shut_pools |= pools_too_dear(state_, job);
      if (pools.empty() || !find_room_for(job, wish, pools)) return false;
    }
    return true;
  }

  bool find_room_for(const Job& job, const Rehearsal::Wish& wish, std::span<const Pool* const> pools) {
    if (++plan_.seats_tried > kSeatsTried) return false;
    const Rehearsal::Seats as_it_is = rehearsal_.seat(job, wish);
    if (!as_it_is.nodes.empty()) note_seats(job, wish, as_it_is);
    if (!as_it_is.nodes.empty() || as_it_is.is_over_limit) return !as_it_is.is_over_limit;
    std::vector<const Pool*> open;
    for (const Pool* pool : pools) {
      if (const std::optional<Obstacle> obstacle = obstacle_to(state_, job, *pool)) {
        state_.pools.review.wake_by(obstacle->until);
        continue;
      }
      if (pool == kept_pool_) continue;
      const Rehearsal::Seats seats = start_for(job, wish, *pool);
      if (!seats.nodes.empty()) return true;
      if (seats.is_over_limit) return false;
      open.push_back(pool);
    }
    if (fewest_nodes(*job.spec) == 1) return false;
    if (open.size() > 1 && !try_pools(job, wish, open).nodes.empty()) return true;
    for (const Pool* pool : pools) {
      if (!pool->is_rented()) keep_on(*pool);
    }
    if (as_it_is.lacks_nodes) guard_against_starving(job, open);
    return false;
  }

  // A gang gets no reservation while too few nodes are on for it. The site's own are powered up for that,
  // while those that are rented are only kept from others.
  void guard_against_starving(const Job& job, std::span<const Pool* const> pools) {
    const auto wanted = static_cast<std::size_t>(fewest_nodes(*job.spec));
    for (const Pool* pool : pools) {
      const Stock& stock = stocks_[pool];
      if (!pool->is_rented() && stock.most > 0 &&
          rehearsal_.could_ever_seat(job, {.shut_pools = rented_pools()})) {
        const std::span first = std::span(stock.off).first(std::min(wanted, stock.most));
        order(*pool, {first.begin(), first.end()}, "for job " + to_text(job.ref()));
        return;
      }
      if (pool->is_rented() && stock.serving + stock.most >= wanted &&
          rehearsal_.could_ever_seat(job, {.only_in = pool})) {
        keep(job, *pool, nodes_in(state_, *pool, Phase::kUp));
        return;
      }
    }
  }

  [[nodiscard]] std::uint64_t rented_pools() const {
    std::uint64_t bits = 0;
    for (const Pool& pool : state_.config().pools) bits |= pool.is_rented() ? state_.policy->bit_of(pool) : 0;
    return bits;
  }

  void keep_on(const Pool& pool) { plan_.kept_on.insert(pool.name); }

  // An elastic job gets all that it can use, unless the pool has lately failed to deliver.
  Rehearsal::Seats start_for(const Job& job, Rehearsal::Wish wish, const Pool& pool) {
    const JobSpec& spec = *job.spec;
    if (spec.is_elastic() && state_.pools.history_of(pool.name).failures == 0) {
      const int size = spec.size_at_most(std::min(spec.total_nodes(), static_cast<int>(stocks_[&pool].most)));
      wish.nodes = std::max(size, *spec.groups[0].min_nodes);
      if (Rehearsal::Seats seats = try_pool(job, wish, pool); !seats.nodes.empty()) return seats;
      wish.nodes.reset();
    }
    return try_pool(job, wish, pool);
  }

  Rehearsal::Seats try_pool(const Job& job, const Rehearsal::Wish& wish, const Pool& pool) {
    return try_pools(job, wish, std::array{&pool});
  }

  Rehearsal::Seats try_pools(const Job& job, const Rehearsal::Wish& wish,
                             std::span<const Pool* const> pools) {
    std::vector<std::string> off;
    std::size_t most = 0;
    for (const Pool* pool : pools) {
      const Stock& stock = stocks_[pool];
      // Of a single pool any will do, and `most` bounds how many.
      std::ranges::copy_n(stock.off.begin(),
                          static_cast<std::ptrdiff_t>(pools.size() == 1 ? stock.off.size() : stock.most),
                          std::back_inserter(off));
      most += stock.most;
    }
    if (most == 0) return {};
    Rehearsal::Seats seats = rehearsal_.seat(job, wish, off, most);
    for (const Pool* pool : pools) {
      std::vector<std::string> nodes = seats.started;
      std::erase_if(nodes, [&](const std::string& name) { return state_.policy->pool_of(name) != pool; });
      if (!nodes.empty()) order(*pool, std::move(nodes), "for job " + to_text(job.ref()));
    }
    if (!seats.nodes.empty()) note_seats(job, wish, seats);
    return seats;
  }

  void order(const Pool& pool, std::vector<std::string> nodes, std::string why) {
    Stock& stock = stocks_[&pool];
    std::erase_if(stock.off, [&](const std::string& name) { return std::ranges::count(nodes, name) > 0; });
    stock.most -= nodes.size();
    stock.serving += static_cast<int>(nodes.size());
    plan_.batches.push_back({.pool = &pool, .nodes = std::move(nodes), .why = std::move(why)});
  }

  void note_seats(const Job& job, const Rehearsal::Wish& wish, const Rehearsal::Seats& seats) {
    PoolBook::Prospect prospect;
    const Pool* pool = nullptr;
    std::vector<std::string> running;
    for (const std::string& name : seats.nodes) {
      const Node& node = *state_.nodes.at(name).node;
      if (!node.machine) continue;
      plan_.needed.insert(name);
      pool = state_.policy->pool_of(name);
      if (!node.is_at_rest()) {
        running.push_back(name);
        continue;
      }
      const Instant ordered = node.is_in(Phase::kOff) ? state_.now : node.machine->ordered;
      prospect = {.pool = pool->name,
                  .nodes = prospect.nodes + 1,
                  .ready = std::max(prospect.ready, ordered + pool->boot_time)};
    }
    if (pool == nullptr) return;
    if (job.live_attempt() == nullptr) state_.purses.pledge(job, rent_for(job, *pool), state_.pools.pledges);
    if (prospect.nodes > 0 && wish.is_itself) {
      if (plan_.kept.empty() && !running.empty())
        std::tie(plan_.keep_for, plan_.kept) = std::pair(job.id, std::move(running));
      state_.pools.prospects.emplace(job.id, std::move(prospect));
    }
  }

  void keep(const Job& job, const Pool& pool, std::vector<std::string> nodes) {
    const bool others_come_first =
        std::ranges::any_of(nodes, [&](const std::string& name) { return plan_.needed.contains(name); });
    if (kept_pool_ != nullptr || !plan_.kept.empty()) return;
    kept_pool_ = &pool;
    if (others_come_first) return;
    plan_.keep_for = job.id;
    plan_.kept = std::move(nodes);
  }

  // An elastic job that runs in a pool is given back the nodes that it lacks, a step at a time.
  void top_up(const Job& job) {
    const Attempt& attempt = job.attempts.back();
    const Pool* pool = state_.policy->pool_of(attempt.tasks.front().node);
    if (pool == nullptr || pool == kept_pool_) return;
    // If it is stopping to grow, it is about to take the nodes that are idle.
    if (attempt.stop) keep_on(*pool);
    const Instant due = rehearsal_.may_grow_from(job.id) - pool->boot_time;
    state_.pools.review.wake_by(due);
    if (attempt.stop || due > state_.now) return;
    const int step = job.spec->resize_step();
    Rehearsal::Wish wish{.is_itself = false, .nodes = step, .only_in = pool->is_rented() ? pool : nullptr};
    for (const Task& task : attempt.tasks) wish.except.push_back(task.node);
    const std::optional<Obstacle> obstacle = obstacle_to(state_, job, *pool);
    if (obstacle) state_.pools.review.wake_by(obstacle->until);
    for (auto nodes = std::ssize(attempt.tasks) + step; nodes <= job.spec->total_nodes(); nodes += step) {
      if (++plan_.seats_tried > kSeatsTried) return;
      Rehearsal::Seats seats = rehearsal_.seat(job, wish);
      if (!seats.nodes.empty()) {
        note_seats(job, wish, seats);
      } else if (obstacle || try_pool(job, wish, *pool).nodes.empty()) {
        return;
      }
    }
  }

  void keep_least(const Pool& pool) {
    const Stock& stock = stocks_[&pool];
    const Instant retry_at = state_.pools.history_of(pool.name).retry_at.value_or(Instant{});
    if (stock.serving < pool.min_nodes) state_.pools.review.wake_by(retry_at);
    while (stock.serving < pool.min_nodes && stock.most > 0 && retry_at <= state_.now &&
           !state_.pools.is_closing)
      order(pool, {stock.off.front()}, "for min_nodes");
  }

  State& state_;
  Rehearsal rehearsal_;
  std::map<const Pool*, Stock> stocks_;  // Never iterated.
  const Pool* kept_pool_ = nullptr;      // It starts nothing for the jobs behind the one that it is kept for.
  Plan plan_;
};

}  // namespace

void review_pools(State& state) {
  PoolBook& book = state.pools;
  book.review.begin(state.now);
  book.prospects.clear();
  book.pledges.clear();
  book.too_dear.clear();
  for (const Pool& pool : state.config().pools) {
    stop_spoilt_machines(state, pool);
    const PoolStatus status = status_of(state, pool);
    book.reclaim_rates[pool.name] = status.reclaims_a_day.value_or(0) / 24;
    book.nodes_on[pool.name] = status.starting + status.up + status.stopping;
  }
  // Reservations may count on what has just been stopped.
  if (state.scheduler.awake()) return;

  const Plan plan = Planner(state).plan();
  const bool keeps_others = state.scheduler.keep_nodes(plan.keep_for, plan.kept);
  for (const Batch& batch : plan.batches) start_machines(state, *batch.pool, batch.nodes, batch.why);
  std::size_t nodes = 0;
  for (const Pool& pool : state.config().pools) {
    if (!plan.kept_on.contains(pool.name)) stop_idle_machines(state, pool, plan.needed);
    nodes += state.policy->nodes_of(pool).size();
  }
  const auto work = plan.seats_tried + static_cast<std::int64_t>(nodes / 16);
  // What is kept bears on the reservations, and they on what is kept, which must not go round at one instant.
  if (work > kSeatsWithoutRest || keeps_others) book.review.rest(1ms * (1 + (work / kSeatsForEachRest)));
}

}  // namespace muster::control
