#include "sched/pass.h"

#include <algorithm>

#include "sched/elastic.h"
#include "sched/filling.h"
#include "sched/fit.h"
#include "sched/inputs.h"
#include "sched/layout.h"
#include "sched/moving.h"
#include "sched/placement.h"
#include "sched/preemption.h"
#include "sched/reservation.h"
#include "sched/rights.h"
#include "sched/spreading.h"

namespace muster::sched {
namespace {

constexpr std::size_t kFewFreedNodes = 16;  // With more, it is cheaper to wake every shape.
constexpr int kFailedClaimsInALeaf = 16;
constexpr Duration kShortestRest = 15s;
constexpr Duration kLongestRest = 4min;
constexpr Duration kTimeSharingReview = 5min;  // Jobs come to look longer as they run.

bool is_large(const Board& board) { return board.running.size() > kVictimsSampled; }

bool is_available(Board& board, const Waiter& job) {
  return enough_nodes(board.nodes, *job.shape, job.shape->offers, Counting::kExpected);
}

// For a job that does better than its shape alone says. Requires: it fits.
std::optional<std::vector<Spot>> special_room(Board& board, const Viewpoint& view) {
  const Waiter& job = view.job;
  if (job.spec->is_elastic()) {
    // A claim comes before every reservation, so it has no right to more than was claimed.
    const bool is_claim = job.promise && job.promise->kind == Promise::Kind::kClaim;
    const int most = is_claim ? static_cast<int>(job.promise->spots.size()) : *job.spec->groups[0].nodes;
    if (auto spots = largest_room(board, view, job.shape->tasks, most)) return spots;
  }
  return job.spec->part_of.service.empty() ? std::nullopt : room_away_from_siblings(board, view);
}

// The longest that one task of that shape could stay on any of the freed nodes.
Duration longest_on_freed(const Board& board, ShapeClass& shape) {
  Duration longest{};
  for (NodeSlot* node : board.freed) {
    if (shape.least_gpus > std::max(node->vacancy.gpus, GpuShare{0})) continue;
    for (const Offer& offer : shape.storage) {
      if (!node->suits(offer) || node->absence || !has_place_for(node->room, offer)) continue;
      if (node->holds.empty()) return kForever;
      const Waiter job{.shape = &shape};
      Spot spot{.node = node, .offer = &offer};
      longest = std::max(longest, widen(spot, {.job = job, .now = board.now, .filling = shape.shape->fills}));
    }
  }
  return longest;
}

// It came first only while the job that those are kept for had too few nodes on to get a reservation.
bool waits_for_kept_nodes(const Board& board, const Waiter& job) {
  return job.id != board.kept_for && std::ranges::any_of(job.promise->spots, [&](const Spot& spot) {
           return std::ranges::count(board.kept_nodes, spot.node) > 0;
         });
}

}  // namespace

Pass::Pass(Board& board, bool plans) : board_(board), plans_(plans) {
  ++board.passes;
  claim_landings(board);
  if (plans) {
    for (Waiter* job : std::vector(board.promised)) {
      if (job->promise->kind == Promise::Kind::kClaim) continue;
      if (board.first_in_line == job->id && waits_for_kept_nodes(board, *job)) board.first_in_line.reset();
      take_back_promise(board, *job);
      board.line.add(*job);
    }
    reservations_left_ = board.policy->config().reservation_depth;
    endangered_.assign(board.endangered.begin(), board.endangered.end());
    board.wake_at = kSomeDay;
  }
  if (plans || board.freed.size() > kFewFreedNodes) {
    for (ShapeClass* shape : board.shapes.all()) shape->longest.reset();
    board.freed.clear();
  }
  for (const Waiter* job : board.promised) promised_.push_back(job->id);
  board.line.begin_walk();
}

std::optional<Decision> Pass::step() {
  // Ahead of those that wait: if its GPU failed, it would be back among them, and in its old place.
  if (!endangered_.empty()) {
    std::optional<Evict> rescue = try_rescue(board_, endangered_.front());
    endangered_.pop_front();
    return rescue ? Decision(std::move(*rescue)) : Decision();
  }
  if (Waiter* job = last_grown_ ? nullptr : next_job())
    return job->promise ? keep_promise(*job) : serve(*job);

  // What is idle even now is for elastic jobs.
  const auto next = board_.growable.upper_bound(last_grown_.value_or(JobId{}));
  if (!plans_ || next == board_.growable.end()) {
    finish();
    return std::nullopt;
  }
  last_grown_ = *next;
  return try_growth(board_, *next);
}

Waiter* Pass::next_job() {
  for (; phase_ == Phase::kPromised && !promised_.empty(); promised_.pop_front()) {
    const auto job = board_.waiting.find(promised_.front());
    if (job == board_.waiting.end() || !job->second.promise) continue;
    promised_.pop_front();
    return &job->second;
  }
  if (phase_ == Phase::kPromised) phase_ = plans_ ? Phase::kDisplacers : Phase::kInOrder;

  if (phase_ == Phase::kDisplacers) {
    const auto first =
        board_.first_in_line ? board_.waiting.find(*board_.first_in_line) : board_.waiting.end();
    const bool stays_first = first != board_.waiting.end() && first->second.in_line != nullptr;
    if (Waiter* displacer = stays_first ? next_displacer(first->second) : nullptr) return displacer;
    phase_ = Phase::kInOrder;
    board_.line.begin_walk();
    if (stays_first) return &first->second;
  }
  if (reservations_left_ == 0) return next_backfill();
  return board_.line.first({.accepts = [](Waiter&) { return true; }});
}

// Only a higher priority in its own queue, or a job within the guarantee of its side of the tree.
Waiter* Pass::next_displacer(const Waiter& first) {
  const std::span<Account* const> theirs = first.path->queues;
  const auto is_theirs = [&](const Account* queue) { return std::ranges::count(theirs, queue) > 0; };
  const auto enters = [&](const Account& queue) {
    return is_theirs(&queue) || !is_theirs(queue.parent) || queue.below_guarantee;
  };
  if (reservations_left_ == 0) update_reach();
  const auto displaces = [&](Waiter& job) {
    if (job.is_last) return false;
    if (reservations_left_ == 0 && job.length > job.shape->reach && !may_claim(job)) return false;
    const auto* const side = std::ranges::find_if_not(job.path->queues, is_theirs);
    if (side == job.path->queues.end()) return job.spec->priority > first.priority;
    return job.shape->gpus <= (*side)->gpus_still_due && is_available(board_, job) &&
           fits_guarantee(**side, likely_charge(job, job.shape->offers));
  };
  return board_.line.first({.enters = enters, .accepts = displaces});
}

Waiter* Pass::next_backfill() {
  update_reach();
  if (fitting_.none() && !plans_) return nullptr;
  return board_.line.first(
      {.wanted_in = [&](const Account& queue, int priority) { return wanted_in(queue, priority); },
       .accepts = [&](Waiter& job) { return job.length <= job.shape->reach || may_claim(job); }});
}

// What fits, and what is small enough to claim room.
const Marks* Pass::wanted_in(const Account& queue, int priority) {
  if (!may_claim_in(queue)) return &fitting_;
  const std::optional<std::int64_t> most =
      queue.children.empty() ? most_gpus_to_claim(board_, queue, priority) : std::nullopt;
  if (!most) return nullptr;
  if (*most == 0) return &fitting_;
  if (marks_by_gpus_.empty()) {
    for (const ShapeClass* shape : board_.shapes.all()) {
      for (const auto& [length, jobs] : shape->lengths) marks_by_gpus_[shape->gpus].set(jobs.mark);
    }
  }
  wanted_ = fitting_;
  for (auto size = marks_by_gpus_.begin(); size != marks_by_gpus_.end() && size->first <= *most; ++size)
    wanted_ |= size->second;
  return &wanted_;
}

bool Pass::may_claim_in(const Account& queue) const {
  if (!plans_ || !queue.children.empty()) return plans_;
  const auto failures = failed_claims_.find(&queue);
  return (failures == failed_claims_.end() || failures->second < kFailedClaimsInALeaf) &&
         may_have_rights(board_, queue);
}

bool Pass::may_claim(const Waiter& job) const {
  if (job.in_line != nullptr && job.in_line->rests_until > board_.now && is_large(board_)) {
    board_.wake_by(job.in_line->rests_until);
    return false;
  }
  if (!may_claim_in(job.path->leaf()) || !may_have_rights(board_, job) || has_room_in_view(board_, job))
    return false;
  const auto cheapest =
      hopeless_.find({job.path->limited ? job.path->user : &job.path->leaf(), job.shape, job.spec->priority});
  return cheapest == hopeless_.end() || job.cost < cheapest->second;
}

// Brings each shape's reach up to date. O(shapes), and a search for each that is awake.
void Pass::update_reach() {
  fitting_.reset();
  for (ShapeClass* each : board_.shapes.all()) {
    ShapeClass& shape = *each;
    if (shape.lengths.empty()) {
      shape.longest.reset();
      shape.reach = kForever;
      continue;
    }
    if (!shape.longest) {
      const Waiter job{.shape = &shape};
      const Viewpoint view{.job = job, .now = board_.now, .filling = shape.shape->fills};
      shape.longest = shape.reach = find_room(board_.nodes, shape.offers, view, kForever).longest;
    } else if (reach_is_stale_) {
      shape.reach = std::max(*shape.longest, longest_on_freed(board_, shape));
    }
    if (shape.reach == 0s) continue;
    for (auto length = shape.lengths.begin(); length != shape.lengths.end() && length->first <= shape.reach;
         ++length)
      fitting_.set(length->second.mark);
  }
  reach_is_stale_ = false;
}

std::optional<Decision> Pass::see_to_inputs(Waiter& job) {
  const Allowance allowance(board_, {.job = job, .now = board_.now});
  const bool has_a_place = !awaits_inputs(job) && is_available(board_, job);
  if (std::optional<Start> start = has_a_place ? try_start(job, allowance, Hold::kLastTurn) : std::nullopt)
    return std::move(*start);
  const Prospects prospects{.by_evicting = may_claim(job),
                            .by_waiting = !has_a_place && reservations_left_ > 0};
  if (std::optional<Stage> stage = try_stage(board_, job, prospects)) return std::move(*stage);
  if (!awaits_inputs(job)) return std::nullopt;

  board_.line.pass_over(job);
  if (allowance.shortage()) {
    reserve_quota(job, allowance);
  } else if (!is_fetching(board_, job.submission)) {
    job.shape->longest = job.shape->reach = 0s;
  } else if (!has_room_in_view(board_, job) && reservations_left_ > 0) {
    --reservations_left_;  // Or the inputs of the whole line would be fetched.
  }
  return Decision();
}

Decision Pass::serve(Waiter& job) {
  if (std::optional<Decision> decision = job.shape->shape->has_inputs ? see_to_inputs(job) : std::nullopt)
    return std::move(*decision);
  if (!is_available(board_, job)) {
    if (board_.first_in_line == job.id) board_.first_in_line.reset();
    job.shape->longest = job.shape->reach = 0s;
    board_.line.pass_over(job);
    return {};
  }
  const Allowance allowance(board_, {.job = job, .now = board_.now});
  if (std::optional<Start> start = try_start(job, allowance, Hold::kLastTurn)) return std::move(*start);

  const bool may_wait = job.start_by.value_or(kSomeDay) > board_.now;
  std::optional<Promise> reservation;
  if (!allowance.shortage() && reservations_left_ > 0 && may_wait)
    reservation = plan_reservation(board_, job, allowance.offers());
  if (board_.policy->config().defragment && !job.is_last && !allowance.shortage() && reservations_left_ > 0) {
    if (std::optional<Evict> moves = try_moves(board_, job, reservation ? reservation->start : kSomeDay))
      return std::move(*moves);
  }
  if (may_claim(job) || (plans_ && board_.yielding_to.contains(job.id))) {
    if (std::optional<Evict> evict = try_claim(job, reservation)) return std::move(*evict);
  }

  if (reservation) {
    give_promise(board_, job, std::move(*reservation));
    --reservations_left_;
    return {};
  }
  board_.line.pass_over(job);
  if (allowance.shortage() && may_wait) reserve_quota(job, allowance);
  return {};
}

// Only the first job that a limit stops keeps that quota.
void Pass::reserve_quota(Waiter& job, const Allowance& allowance) {
  const Shortage& shortage = *allowance.shortage();
  const auto is_rival = [&](const QuotaHold& hold) {
    return hold.dimension == shortage.dimension &&
           board_.waiting.at(hold.job).promise->kind == Promise::Kind::kQuota;
  };
  if (shortage.kind != Shortage::Kind::kInUse || std::ranges::any_of(shortage.account->holds, is_rival))
    return;
  const Instant start = end_of(shortage, board_.now);
  Charge short_of;
  short_of.add(shortage.dimension, shortage.wanted);
  give_promise(board_, job,
               {.kind = Promise::Kind::kQuota,
                .start = start,
                .from = start == kSomeDay ? board_.now : start,
                .charge = short_of,
                .only_in = shortage.account});
}

Decision Pass::keep_promise(Waiter& job) {
  const Promise& promise = *job.promise;
  const bool is_claim = promise.kind == Promise::Kind::kClaim;
  if (is_claim || promise.kind == Promise::Kind::kQuota || board_.freed.empty() ||
      std::ranges::any_of(board_.freed, [&](const NodeSlot* node) {
        return std::ranges::any_of(job.shape->storage, [&](const Offer& offer) {
          return node->suits(offer) && has_place_for(node->room, offer);
        });
      })) {
    const Allowance allowance(board_, {.job = job, .now = board_.now, .turn = promise.turn});
    if (std::optional<Start> start = try_start(job, allowance, promise.turn)) return std::move(*start);
  }
  if (!is_claim) return {};

  const bool node_left =
      std::ranges::any_of(promise.spots, [](const Spot& spot) { return spot.node->absence.has_value(); });
  if (node_left ||
      std::ranges::none_of(promise.victims, [&](JobId victim) { return board_.stopping.contains(victim); })) {
    take_back_promise(board_, job);
    board_.line.add(job);
  }
  return {};
}

std::optional<Start> Pass::try_start(Waiter& job, const Allowance& allowance, int turn) {
  if (allowance.shortage() || awaits_inputs(job)) return std::nullopt;
  const Viewpoint strict{.job = job, .now = board_.now, .turn = turn};
  Fit fit = find_room(board_.nodes, allowance.offers(), strict, job.length);
  Viewpoint view = strict;
  view.filling = !fit.whole() && job.shape->shape->fills && fit.held_back == fit.missing;
  if (view.filling) fit = find_room(board_.nodes, allowance.offers(), view, job.length);

  if (!fit.whole()) {
    const bool speaks_for_shape = turn == Hold::kLastTurn && !allowance.is_narrowed();
    if (speaks_for_shape) job.shape->longest = job.shape->reach = fit.longest;
    return std::nullopt;
  }
  const auto is_allowed = [&](const std::vector<Spot>& spots) {
    return job.shape->offers.size() == 1 || !shortage_for(board_, charge_of(job, spots), strict);
  };
  if (std::optional<std::vector<Spot>> special = special_room(board_, view)) {
    fit.spots = std::move(*special);
  } else if (auto best = best_room(board_, allowance.offers(), view); best && is_allowed(*best)) {
    fit.spots = std::move(*best);
  } else if (!is_allowed(fit.spots)) {
    return std::nullopt;
  }

  Start start{.job = job.id, .fills = job.promise ? job.promise->fills : std::vector<JobId>()};
  if (job.shape->shape->fills) note_what_it_fills(board_, job, fit.spots, turn, start);
  lay_out(board_.nodes.topology(), std::move(fit.spots), start);
  if (board_.first_in_line == job.id) board_.first_in_line.reset();
  retire(board_, job);
  board_.waiting.erase(start.job);
  reach_is_stale_ = true;
  return start;
}

std::optional<Evict> Pass::try_claim(Waiter& job, const std::optional<Promise>& reservation) {
  const Account& leaf = job.path->leaf();
  if (leaf.shares_time && !leaf.evictable.empty()) board_.wake_by(board_.now + kTimeSharingReview);
  std::optional<Eviction> plan = plan_eviction(board_, job);
  if (!plan || plan->claim.victims.empty()) {
    ++failed_claims_[&leaf];
    rest_after_failed_claim(job);
    hopeless_[{job.path->limited ? job.path->user : &leaf, job.shape, job.spec->priority}] = job.cost;
    return std::nullopt;
  }
  job.in_line->rest = 0s;
  // Evicting helps nobody if waiting is as quick. A reservation that counts on stopping fillers is no such
  // case.
  const bool waiting_will_do =
      reservation && reservation->start <= plan->claim.start && !board_.yielding_to.contains(job.id);
  if (waiting_will_do) return std::nullopt;
  give_promise(board_, job, std::move(plan->claim));
  Evict eviction{.victims = std::move(plan->victims)};
  shrink_where_possible(board_, eviction);
  return eviction;
}

// Or a large cluster would spend most of its time on the same hopeless claims. Rests end at round times, so
// that one plan serves many.
void Pass::rest_after_failed_claim(const Waiter& job) {
  if (!is_large(board_) || job.start_by) return;  // Jobs that would give up meanwhile are classes apart.
  Branch& kin = *job.in_line;
  kin.rest = std::clamp(kin.rest * 2, kShortestRest, kLongestRest);
  kin.rests_until = board_.now + kin.rest - (board_.now.time_since_epoch() % kShortestRest);
  board_.wake_by(kin.rests_until);
}

void Pass::finish() {
  if (reach_is_stale_ || plans_) update_reach();
  for (ShapeClass* shape : board_.shapes.all()) {
    if (shape->longest) shape->longest = shape->reach;
  }
  board_.shapes.drop_unused();
  board_.freed.clear();
  if (!plans_) return;

  // Or a copy of the cluster, which knows only the promises that stand, would break ties otherwise.
  for (const JobId id : std::exchange(board_.once_promised, {})) {
    if (const auto job = board_.waiting.find(id); job != board_.waiting.end())
      job->second.reserved_before.reset();
  }
  for (const Booking& booking : board_.bookings) {
    board_.wake_by(booking.start);
    board_.wake_by(booking.end);
  }
  // A reservation behind a job that is overdue would lapse, with nothing to renew it.
  for (const Waiter* job : board_.promised) {
    if (job->promise->kind == Promise::Kind::kNodes) board_.wake_by(later(job->promise->start, job->length));
  }
  const auto first = std::ranges::find(board_.promised, Promise::Kind::kNodes,
                                       [](const Waiter* job) { return job->promise->kind; });
  if (first != board_.promised.end() && board_.first_in_line != (*first)->id && !(*first)->is_last &&
      keeps_room_idle(board_, **first)) {
    board_.first_in_line = (*first)->id;
  }
}

}  // namespace muster::sched
