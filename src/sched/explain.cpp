#include "sched/explain.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "model/text.h"
#include "sched/placement.h"
#include "sched/queue_report.h"
#include "sched/rights.h"

namespace muster::sched {
namespace {

constexpr std::size_t kMostNamed = 8;

void name_one(std::vector<JobId>& jobs, JobId job) {
  if (jobs.size() < kMostNamed && std::ranges::count(jobs, job) == 0) jobs.push_back(job);
}

std::string in(const Board& board, Instant time) {
  return "in " + rounded(std::max<Duration>(time - board.now, 0s));
}

std::string absences(const Board& board, const Waiter& job) {
  const Absence* named = nullptr;
  std::set<KindIndex> kinds;
  std::size_t absent = 0;
  for (const Offer& offer : job.shape->storage) {
    const Stock& stock = board.nodes.stocks()[offer.kind];
    if (stock.absent.empty() || !kinds.insert(offer.kind).second) continue;
    absent += stock.absent.size();
    if (named == nullptr) named = &stock.absent.begin()->second;
  }
  if (named == nullptr) return "the cluster no longer has such nodes";
  const std::string first = fmt::format("{} has been {} for {}", named->node, named->state,
                                        rounded(std::max<Duration>(board.now - named->since, 0s)));
  return absent == 1 ? first : fmt::format("{}, and {} more can't take work either", first, absent - 1);
}

// Says how near the cluster comes: by nodes for a gang, and by what is short for one task.
std::string shortfall(Board& board, const Offers& offers, const Fit& fit) {
  if (const std::int64_t found = std::ssize(fit.spots) + fit.held_back; found > 0) {
    return fmt::format("only {} {} that much free", counted(found, "node"), found == 1 ? "has" : "have");
  }
  const NodeSlot* roomiest = nullptr;
  Amounts demand;
  for (const Offer* offer : offers.front()) {
    const auto& by_free = board.nodes.stocks()[offer->kind].by_free;
    if (by_free.empty() || (roomiest != nullptr && by_free.rbegin()->first <= roomiest->free.basic()))
      continue;
    roomiest = &board.nodes[by_free.rbegin()->second];
    demand = offer->demand;
  }
  if (roomiest == nullptr) return "no node has that much free";
  if (const std::int64_t gpus = roomiest->free.of[0]; gpus < demand.of[0]) {
    return gpus == 0 ? "no such GPU is free" : fmt::format("no node has more than {} free", gpus);
  }
  std::vector<std::string> gaps;
  for (std::size_t slot = 1; slot < demand.of.size(); ++slot) {
    if (demand.of.at(slot) == 0 || roomiest->free.of.at(slot) >= demand.of.at(slot)) continue;
    const Dimension dimension =
        slot < Amounts::kFirstNamed
            ? static_cast<Dimension>(slot)
            : board.dimensions.number(board.policy->node_resources()[slot - Amounts::kFirstNamed]);
    const auto text = [&](std::int64_t count) {
      return amount_of(board.dimensions.name(dimension), quantity_of(board, dimension, count));
    };
    gaps.push_back(fmt::format("{} free where it would take {}",
                               text(std::max<std::int64_t>(roomiest->free.of.at(slot), 0)),
                               text(demand.of.at(slot))));
  }
  return fmt::format("{}, the emptiest, has {}", roomiest->name, listed(gaps));
}

// What it waits for on its reserved nodes, other than for jobs to end.
std::string hindrance(Board& board, const Waiter& job, const Promise& promise) {
  const Rights rights(board, job, promise.charge);
  for (const Spot& spot : promise.spots) {
    for (const Hold& hold : spot.node->holds) {
      if (hold.booking != 0 && hold.until == promise.from)
        return fmt::format(", after the reservation '{}'",
                           board.bookings[std::countr_zero(hold.booking)].name);
    }
    for (const Occupant& occupant : spot.node->occupants) {
      const std::optional<Claim> claim = rights.claim_on(*occupant.job);
      if (!claim || safe_until(*occupant.job, *claim) <= board.now) continue;
      return fmt::format("; job {} has yet to have its minimum run time, and can be evicted {}",
                         muster::to_text(occupant.job->id), in(board, safe_until(*occupant.job, *claim)));
    }
  }
  return "";
}

// A node set that has the room, but does not let the job in.
std::string closed_set(Board& board, const Waiter& job) {
  const std::vector<NodeSet>& sets = board.policy->config().node_sets;
  if (sets.empty() || !job.spec->node_set.empty()) return "";
  Shape let_in = *job.shape->shape;
  let_in.sets = UINT64_MAX;
  const Waiter other{.id = job.id, .shape = &board.shapes.acquire(std::move(let_in))};
  Shapes::release(*other.shape);
  const Fit fit =
      best_fit(board.nodes, other.shape->offers, {.job = other, .now = board.now, .turn = 0}, 1ms);
  for (const Spot& spot : fit.whole() ? fit.spots : std::vector<Spot>()) {
    const std::uint64_t own = board.nodes.stocks()[spot.node->kind].kind.sets;
    if (own == 0 || (own & job.shape->shape->sets) != 0) continue;
    const NodeSet& set = sets[std::countr_zero(own)];
    const bool too_long = job.spec->time.value_or(kForever) > set.max_time.value_or(kForever);
    return fmt::format("; {} has room, but node set '{}' {}", spot.node->name, set.name,
                       too_long ? "allows at most " + muster::to_text(*set.max_time) : "is not open to it");
  }
  return "";
}

Reason short_of_room(Board& board, const Waiter& job, const Offers& offers, const Fit& fit) {
  Reason reason{.code = ReasonCode::kResources,
                .text = fmt::format("needs {}; {}{}", to_text(*job.shape->shape),
                                    shortfall(board, offers, fit), closed_set(board, job))};
  if (!job.promise || job.promise->kind != Promise::Kind::kNodes) {
    for (const Waiter* ahead : board.promised) name_one(reason.jobs, ahead->id);
    std::erase(reason.jobs, job.id);
    return reason;
  }
  const Promise& promise = *job.promise;
  reason.text += promise.start == kSomeDay ? "; room is kept for it as it falls free"
                                           : "; room is reserved for it " + in(board, promise.start);
  reason.text += hindrance(board, job, promise);
  for (const Spot& spot : promise.spots) {
    if (spot.node->free.covers(spot.offer->demand)) continue;
    for (const Occupant& occupant : spot.node->occupants) name_one(reason.jobs, occupant.job->id);
  }
  return reason;
}

Reason held_for_others(const Board& board, const Viewpoint& view, const NodeSlot& node) {
  const auto in_its_way = [&](const Hold& hold) {
    return view.heeds(hold) && hold.from < later(board.now, view.job.length);
  };
  const Hold& hold = *std::ranges::min_element(
      node.holds, {}, [&](const Hold& each) { return std::pair(!in_its_way(each), each.turn); });
  const std::string too_long =
      hold.from <= board.now ? ""
                             : fmt::format(", and this job {}", view.job.spec->time ? "might not end by then"
                                                                                    : "has no time limit");
  if (hold.booking != 0) {
    const Booking& booking = board.bookings[std::countr_zero(hold.booking)];
    const std::string when =
        hold.from > board.now ? "begins " + in(board, hold.from) : "ends " + in(board, hold.until);
    return {.code = ReasonCode::kPriority,
            .text = fmt::format("it fits, but {} is in the reservation '{}', which {}{}", node.name,
                                booking.name, when, too_long)};
  }
  const std::string when = hold.from > board.now ? " and needs it " + in(board, hold.from) : "";
  return {.code = ReasonCode::kPriority,
          .text = fmt::format("it fits, but the room is held for job {}, which is ahead{}{}",
                              muster::to_text(hold.job), when, too_long),
          .jobs = {hold.job}};
}

Reason over_quota(const Board& board, const Shortage& shortage) {
  const bool of_cluster = shortage.account->queue->parent == nullptr && shortage.account->user.empty() &&
                          shortage.kind != Shortage::Kind::kGuaranteed;
  Reason reason{.code = of_cluster ? ReasonCode::kResources : ReasonCode::kQuota,
                .text = to_text(board, shortage)};
  if (shortage.kind == Shortage::Kind::kHeld) {
    if (of_cluster) reason.code = ReasonCode::kPriority;
    reason.jobs = {shortage.held_for};
  }
  for (const auto& [key, job] : shortage.account->by_end) {
    if (reason.jobs.size() == kMostNamed || shortage.kind != Shortage::Kind::kInUse) break;
    if (job->charge[shortage.dimension] > 0) name_one(reason.jobs, job->id);
  }
  return reason;
}

Viewpoint own_view(const Board& board, const Waiter& job, int turn) {
  return {.job = job, .now = board.now, .turn = turn, .filling = job.shape->shape->fills};
}

}  // namespace

std::string to_text(const Board& board, const Shortage& shortage) {
  const Account& account = *shortage.account;
  const auto text = [&](std::int64_t count) {
    return amount_of(board.dimensions.name(shortage.dimension),
                     quantity_of(board, shortage.dimension, count));
  };
  const std::string needs =
      shortage.dimension == Dimension::kJobs ? "" : fmt::format("needs {}; ", text(shortage.wanted));
  if (shortage.kind == Shortage::Kind::kGuaranteed) {
    return fmt::format(
        "{}as it can't be preempted, it may not borrow what other queues are guaranteed, which leaves it {}",
        needs, text(shortage.bound));
  }
  const bool at_root = account.queue->parent == nullptr;
  const std::string in_queue = at_root ? "" : fmt::format(" in queue '{}'", account.queue->name());
  std::string limit = fmt::format("{} is limited to {}{}", account.user, text(shortage.bound), in_queue);
  if (account.user.empty()) {
    limit = at_root ? "the cluster has " + text(shortage.bound)
                    : fmt::format("queue '{}' is limited to {}", account.queue->name(), text(shortage.bound));
  }
  if (shortage.kind == Shortage::Kind::kTooSmall) return needs + limit;
  const std::string held = shortage.kind == Shortage::Kind::kHeld
                               ? " and the rest kept for job " + muster::to_text(shortage.held_for)
                               : "";
  return fmt::format("{}{}, with {} in use{}", needs, limit, text(account.used[shortage.dimension]), held);
}

Reason explain(Board& board, const Waiter& job) {
  if (!enough_nodes(board.nodes, *job.shape, job.shape->offers, &Stock::available)) {
    return {.code = ReasonCode::kUnavailable,
            .text = fmt::format("needs {}; {}", to_text(*job.shape->shape), absences(board, job))};
  }
  if (job.promise && job.promise->kind == Promise::Kind::kClaim) {
    Reason reason{.code = ReasonCode::kResources};
    std::ranges::copy_if(job.promise->victims, std::back_inserter(reason.jobs),
                         [&](JobId victim) { return board.stopping.contains(victim); });
    reason.text =
        fmt::format("it starts when {} stopped for it, {} at most",
                    reason.jobs.size() == 1 ? "1 job has" : counted(std::ssize(reason.jobs), "job") + " have",
                    in(board, job.promise->start));
    return reason;
  }
  const Viewpoint view = own_view(board, job, job.promise ? job.promise->turn : Hold::kLastTurn);
  const Allowance allowance(board, view);
  if (allowance.shortage()) return over_quota(board, *allowance.shortage());

  const Fit fit = best_fit(board.nodes, allowance.offers(), view, job.length);
  if (fit.whole()) {
    const std::optional<Shortage> shortage = shortage_for(board, charge_of(job, fit.spots), view);
    return shortage ? over_quota(board, *shortage)
                    : Reason{.code = ReasonCode::kPriority, .text = "it fits, and is next to start"};
  }
  if (fit.held_back == fit.missing) return held_for_others(board, view, *fit.a_held_node);
  // What is free may be only of a model or a size that its limits rule out.
  if (allowance.is_narrowed() && best_fit(board.nodes, job.shape->offers, view, job.length).whole()) {
    return over_quota(board, *allowance.narrowed_by());
  }
  return short_of_room(board, job, allowance.offers(), fit);
}

bool could_start(Board& board, const Waiter& job, int turn) {
  if (!enough_nodes(board.nodes, *job.shape, job.shape->offers, &Stock::available)) return false;
  const Viewpoint view = own_view(board, job, turn);
  const Allowance allowance(board, view);
  return !allowance.shortage() && best_fit(board.nodes, allowance.offers(), view, job.length).whole();
}

}  // namespace muster::sched
