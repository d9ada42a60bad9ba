#include "sched/board.h"

#include <algorithm>
#include <cmath>

#include "sched/affinity.h"
#include "sched/inputs.h"

namespace muster::sched {
namespace {

bool admits(const NodeSet& set, const JobSpec& spec, const User& owner, const Queue& queue) {
  return (set.allow.empty() || includes(set.allow, owner, queue)) &&
         spec.time.value_or(kForever) <= set.max_time.value_or(kForever);
}

// Time spent running is no waiting, and a requeued job keeps what it had waited.
Instant waiting_since(const Job& job) { return job.submit + job.time_run(); }

double cost_of(const Board& board, const Waiter& waiter, const Job& job) {
  Charge charge;
  for (std::size_t group = 0; const std::vector<const Offer*>& offers : waiter.shape->offers) {
    const int nodes = waiter.shape->shape->groups[group++].nodes;
    if (!offers.empty()) charge.add(offers.front()->charge, nodes);
  }
  const Duration left = job.expected_left
                            ? *job.expected_left
                            : board.predictor.remaining(job.owner.name, *job.spec, job.work_kept());
  return board.accounts.dominant_share(charge[Dimension::kGpus], charge[Dimension::kCpus],
                                       charge[Dimension::kMemory]) *
         std::chrono::duration<double>(left).count();
}

}  // namespace

int points_gained(const Queue& queue, const Job& job, Instant now) {
  if (!queue.rules.ageing) return 0;
  return static_cast<int>(std::clamp<std::int64_t>((now - waiting_since(job)) / queue.rules.ageing->every, 0,
                                                   queue.rules.ageing->up_to));
}

const Queue& queue_of(const Board& board, const Job& job) {
  const Queue* named = board.policy->find_queue(job.spec->queue);
  return named != nullptr && named->is_leaf() ? *named : *board.policy->leaf_for("", job.owner).value();
}

std::uint64_t bookings_open_to(const Board& board, const User& owner, const Queue& queue) {
  std::uint64_t open = 0;
  for (std::uint64_t bit = 1; const Booking& booking : board.bookings) {
    if (includes(booking.open_to, owner, queue)) open |= bit;
    bit <<= 1;
  }
  return open;
}

Shape shape_of(const Board& board, const JobSpec& spec, const User& owner, const Queue& queue) {
  Shape shape{.groups = group_shapes(spec),
              .user = board.has_private_nodes ? std::optional(owner.uid) : std::nullopt,
              .outside_sets = spec.node_set.empty(),
              .bookings = bookings_open_to(board, owner, queue),
              .fills = spec.is_resumable(),
              .is_of_pods = spec.is_of_pods(),
              .shares_nodes = spec.share_nodes,
              .in_one_domain = spec.pods.in_one_domain};
  if (shape.fills) shape.safe_for = queue.rules.min_runtime.value_or(0s);
  if (shape.fills && !board.bookings.empty()) shape.grace = spec.stop_grace();
  for (std::uint64_t bit = 1; const NodeSet& set : board.policy->config().node_sets) {
    if ((spec.node_set.empty() || spec.node_set == set.name) && admits(set, spec, owner, queue))
      shape.sets |= bit;
    bit <<= 1;
  }
  for (const Pool& pool : board.policy->config().pools) {
    if ((spec.spot || !pool.spot) && (pool.allow.empty() || includes(pool.allow, owner, queue)))
      shape.pools |= board.policy->bit_of(pool);
  }
  return shape;
}

Waiter make_waiter(Board& board, const Job& job, std::uint64_t shut_pools) {
  const JobSpec& spec = *job.spec;
  const Queue& queue = queue_of(board, job);
  Shape shape = shape_of(board, spec, job.owner, queue);
  shape.pools &= ~shut_pools;
  // One that is being admitted has no id yet, and where others run has no bearing on whether it ever can.
  if (job.id != JobId{}) add_affinity(board, job.id, spec, shape);
  if (job.id != JobId{}) add_inputs(board, job.submission(), spec, shape);
  Waiter waiter{.id = job.id,
                .submission = job.submission(),
                .spec = job.spec,
                .uid = job.owner.uid,
                .priority = spec.priority + points_gained(queue, job, board.now),
                .path = &board.accounts.path(queue, job.owner.name, board.now),
                .shape = &board.shapes.acquire(std::move(shape)),
                .length = spec.time ? *spec.time + spec.stop_grace() : kForever,
                .shut_pools = shut_pools};
  if (!job.attempts.empty() && job.attempts.back().displaced)
    waiter.displaced_by = job.attempts.back().displaced->by;
  if (spec.max_wait && job.attempts.empty()) waiter.start_by = job.submit + *spec.max_wait;
  if (queue.weighs_run_times()) waiter.cost = cost_of(board, waiter, job);
  if (queue.order() == Order::kShortest) {
    // The order of cost × 2^(-waited / half) is the same at every instant, so its logarithm can be a fixed
    // key.
    const double doublings = std::log2(std::max(waiter.cost, 1e-9));
    waiter.place = waiting_since(job).time_since_epoch().count() +
                   std::llround(doublings * static_cast<double>(kWaitThatHalvesCost.count()));
  }
  return waiter;
}

void retire(Board& board, Waiter& job) {
  if (job.promise) take_back_promise(board, job);
  if (job.in_line != nullptr) board.line.remove(job);
  Shapes::release(*job.shape);
}

void reshape(Board& board, Waiter& job, Shape shape) {
  retire(board, job);
  job.shape = &board.shapes.acquire(std::move(shape));
  board.line.add(job);
}

std::optional<Instant> next_ageing(const Board& board, const Job& job) {
  const Queue& queue = queue_of(board, job);
  const int points = points_gained(queue, job, board.now);
  if (!queue.rules.ageing || points == queue.rules.ageing->up_to) return std::nullopt;
  return waiting_since(job) + (queue.rules.ageing->every * (points + 1));
}

void give_promise(Board& board, Waiter& job, Promise promise) {
  if (job.in_line != nullptr) board.line.remove(job);
  const bool is_claim = promise.kind == Promise::Kind::kClaim;
  promise.turn = is_claim ? Hold::kClaimsTurn : 0;
  if (!is_claim && !board.promised.empty()) promise.turn = board.promised.back()->promise->turn + 1;

  const Instant until = is_claim ? kSomeDay : later(promise.start, job.length);
  for (const Spot& spot : promise.spots) {
    std::uint64_t begun = 0;
    for (const Hold& hold : spot.node->holds) begun |= hold.from <= board.now ? hold.booking : 0;
    spot.node->holds.push_back({.turn = promise.turn,
                                .job = job.id,
                                .use = spot.use(),
                                .from = promise.from,
                                .until = until,
                                .for_some_day = promise.start == kSomeDay,
                                .gives_way_to = begun & ~job.shape->shape->bookings});
  }
  for (Account* account : job.path->all) {
    if (is_claim) account->claimed.add(promise.charge, +1);
    if (promise.only_in != nullptr && promise.only_in != account) continue;
    for (const auto& [dimension, limit] : account->limit) {
      const std::int64_t count = promise.charge[dimension];
      if (count > 0)
        account->holds.push_back({.turn = promise.turn,
                                  .job = job.id,
                                  .dimension = dimension,
                                  .count = count,
                                  .from = promise.from});
    }
  }
  const auto place = std::ranges::upper_bound(board.promised, promise.turn, {},
                                              [](const Waiter* other) { return other->promise->turn; });
  board.promised.insert(place, &job);
  job.promise = std::move(promise);
}

void take_back_promise(Board& board, Waiter& job) {
  const Promise& promise = *job.promise;
  job.reserved_before.emplace();
  for (const Spot& spot : promise.spots) {
    std::erase_if(spot.node->holds, [&](const Hold& hold) { return hold.job == job.id; });
    job.reserved_before->push_back(spot.node);
    board.freed.push_back(spot.node);
  }
  for (Account* account : job.path->all) {
    if (promise.kind == Promise::Kind::kClaim) account->claimed.add(promise.charge, -1);
    std::erase_if(account->holds, [&](const QuotaHold& hold) { return hold.job == job.id; });
  }
  std::erase(board.promised, &job);
  board.once_promised.push_back(job.id);
  job.promise.reset();
}

}  // namespace muster::sched
