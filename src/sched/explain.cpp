#include "sched/explain.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <ranges>

#include "model/text.h"
#include "sched/affinity.h"
#include "sched/fit.h"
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

// Nothing if all that are away are only at rest in their pools.
std::optional<std::string> absences(const Board& board, const Waiter& job) {
  const Absence* named = nullptr;
  bool some_rest = false;
  std::set<KindIndex> kinds;
  std::size_t absent = 0;
  for (const Offer& offer : job.shape->storage) {
    const Stock& stock = board.nodes.stocks()[offer.kind];
    if (!kinds.insert(offer.kind).second) continue;
    for (const auto& [number, absence] : stock.absent) {
      if (offer.selection && !offer.selection->has[number]) continue;
      some_rest |= absence.is_rest;
      if (!absence.is_rest && absent++ == 0) named = &absence;
    }
  }
  if (named == nullptr && some_rest) return std::nullopt;
  if (named == nullptr)
    return job.shut_pools == 0 ? "the cluster no longer has such nodes" : "only pools have enough such nodes";
  const std::string first = fmt::format("{} has been {} for {}", named->node, named->state,
                                        rounded(std::max<Duration>(board.now - named->since, 0s)));
  return absent == 1 ? first : fmt::format("{}, and {} more can't take work either", first, absent - 1);
}

// " near job 3", " apart from job 4", or nothing.
std::string ties_of(const Board& board, const Waiter& job) {
  std::vector<std::string> ties;
  for (const JobId other : jobs_tied_to(board, job.id, *job.spec))
    ties.push_back(
        fmt::format("{} job {}", other == job.spec->near ? "near" : "apart from", muster::to_text(other)));
  return ties.empty() ? "" : " " + listed(ties);
}

std::string gang_shortfall(const Board& board, const GroupShape& group, const Fit& fit) {
  const std::string found = group.stacks ? fmt::format("there is room for {}", fit.with_room)
                                         : fmt::format("{} {} that much free", counted(fit.with_room, "node"),
                                                       fit.with_room == 1 ? "has" : "have");
  if (fit.with_room < group.nodes) return group.stacks ? found + " of them" : "only " + found;
  if (fit.of_one_model < group.nodes)
    return fmt::format("{}, but only {} of one model{}", found, fit.of_one_model,
                       board.policy->config().pools.empty() ? "" : " in one place");
  if (group.placing.within.empty())
    return fmt::format("{}, but in only {}", found, counted(fit.together, group.placing.spread));
  if (group.placing.segment.value_or(group.nodes) < group.nodes)
    return fmt::format("{}, but only {} in whole segments", found, fit.together);
  return fmt::format("{}, but at most {} in one {}", found, fit.together, group.placing.within);
}

std::string gpu_shortfall(const NodeSlot& roomiest, const Offer& offer) {
  if (offer.pieces.empty()) {
    const std::int64_t gpus = roomiest.room.free().of[0];
    if (gpus > 0) return fmt::format("no node has more than {} free", gpus);
    return roomiest.vacancy.gpus > GpuShare{0} ? "no such GPU is wholly free" : "no such GPU is free";
  }
  if (offer.pieces.front().slices != 0) return "no GPU has a free place for one";
  GpuShare most;
  for (const Room::OpenCard& card : roomiest.room.open_cards())
    most = std::max(most, card.slices() == 0 ? card.left() : GpuShare{});
  const MilliGpus left{most.count * kOneGpu.count / kWholeGpu.count};
  return left > MilliGpus{0} ? fmt::format("the emptiest has {} of a GPU free", muster::to_text(left))
                             : "no such GPU has anything free";
}

// Says how near the cluster comes: by nodes for a gang, and by what is short for one task.
std::string shortfall(Board& board, const Waiter& job, const Offers& offers, const Fit& fit) {
  if (fit.with_room > 0) return gang_shortfall(board, job.shape->shape->groups[fit.group], fit);
  if (job.shape->shape->groups[fit.group].placing.exclusive) return "no such node is empty";
  const NodeSlot* roomiest = nullptr;
  const Offer* its = nullptr;
  for (const Offer* offer : offers[fit.group]) {
    for (const auto& [vacancy, number] : board.nodes.stocks()[offer->kind].by_free | std::views::reverse) {
      if (roomiest != nullptr && vacancy <= roomiest->vacancy) break;
      if (!board.nodes[number].suits(*offer)) continue;
      roomiest = &board.nodes[number];
      its = offer;
    }
  }
  if (roomiest == nullptr || has_place_for(roomiest->room, *its))
    return "no node is left that has that much free";
  Offer only_gpus{.pieces = its->pieces};
  only_gpus.demand.of[0] = its->demand.of[0];
  if (!has_place_for(roomiest->room, only_gpus)) return gpu_shortfall(*roomiest, *its);

  const Amounts& demand = its->demand;
  const Amounts free = roomiest->room.free();
  std::vector<std::string> gaps;
  for (std::size_t slot = 1; slot < demand.of.size(); ++slot) {
    if (demand.of.at(slot) == 0 || free.of.at(slot) >= demand.of.at(slot)) continue;
    const Dimension dimension =
        slot < Amounts::kFirstNamed
            ? static_cast<Dimension>(slot)
            : board.dimensions.number(board.policy->node_resources()[slot - Amounts::kFirstNamed]);
    const auto text = [&](std::int64_t count) {
      return amount_of(board.dimensions.name(dimension), quantity_of(board, dimension, count));
    };
    gaps.push_back(fmt::format("{} free where it would take {}",
                               text(std::max<std::int64_t>(free.of.at(slot), 0)), text(demand.of.at(slot))));
  }
  return fmt::format("{}, the emptiest, has {}", roomiest->name, listed(gaps));
}

bool has_room_now(const Spot& spot) {
  return spot.sum == nullptr ? has_place_for(spot.node->room, *spot.offer)
                             : spot.node->room.holds(*spot.sum, {});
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
      if (occupant.job->is_shielded && !has_room_now(spot))
        return fmt::format("; a disruption budget protects job {}", muster::to_text(occupant.job->id));
      if (!claim || safe_until(*occupant.job, *claim) <= board.now) continue;
      return fmt::format("; job {} has yet to have its minimum run time, and can be evicted {}",
                         muster::to_text(occupant.job->id), in(board, safe_until(*occupant.job, *claim)));
    }
  }
  return "";
}

// A queue that is still due some of what is reserved.
std::string overtaker(const Waiter& job, const Promise& promise) {
  const Queue* lender = lender_to(job.path->leaf(), promise.charge, [&](const Account& queue) {
    return std::ranges::any_of(queue.guarantee, [&](const auto& guaranteed) {
      const auto& [dimension, amount] = guaranteed;
      return promise.charge[dimension] > 0 && queue.settled(dimension) < amount;
    });
  });
  return lender == nullptr ? ""
                           : fmt::format("; queue '{}' may go first, within its guarantee", lender->name());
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
      find_room(board.nodes, other.shape->offers, {.job = other, .now = board.now, .turn = 0}, 1ms);
  for (const Spot& spot : fit.whole() ? fit.spots : std::vector<Spot>()) {
    const std::uint64_t own = spot.node->traits->sets;
    if (own == 0 || (own & job.shape->shape->sets) != 0) continue;
    const NodeSet& set = sets[std::countr_zero(own)];
    const bool too_long = job.spec->time.value_or(kForever) > set.max_time.value_or(kForever);
    return fmt::format("; {} has room, but node set '{}' {}", spot.node->name, set.name,
                       too_long ? "allows at most " + muster::to_text(*set.max_time) : "is not open to it");
  }
  return "";
}

Reason short_of_room(Board& board, const Waiter& job, const Offers& offers, const Fit& fit) {
  const bool is_scattered = fit.of_one_model >= job.shape->rules[fit.group].nodes;
  Reason reason{.code = is_scattered ? ReasonCode::kTopology : ReasonCode::kResources,
                .text = fmt::format("needs {}{}; {}{}", to_text(*job.shape->shape), ties_of(board, job),
                                    shortfall(board, job, offers, fit), closed_set(board, job))};
  if (!job.promise || job.promise->kind != Promise::Kind::kNodes) {
    for (const Waiter* ahead : board.promised) name_one(reason.jobs, ahead->id);
    std::erase(reason.jobs, job.id);
    return reason;
  }
  const Promise& promise = *job.promise;
  reason.text += promise.start == kSomeDay ? "; room is kept for it as it falls free"
                                           : "; room is reserved for it " + in(board, promise.start);
  reason.text += hindrance(board, job, promise);
  reason.text += overtaker(job, promise);
  for (const Spot& spot : promise.spots) {
    if (has_room_now(spot)) continue;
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

// If there would be nodes enough, but for where other jobs run.
std::optional<Reason> kept_by_affinity(Board& board, const Waiter& job) {
  const auto has_bonds = [](const GroupShape& group) { return !group.bonds.empty(); };
  const bool is_bound = std::ranges::any_of(job.shape->shape->groups, has_bonds);
  if (job.shape->shape->affinity.empty() && !is_bound) return std::nullopt;
  const std::optional<JobId> near = job.spec->near;
  if (near && !board.running.contains(*near)) {
    return Reason{.code = ReasonCode::kDependency,
                  .text = fmt::format("waits for job {} to run, so as to be near it", muster::to_text(*near)),
                  .jobs = {*near}};
  }
  Shape loose = *job.shape->shape;
  loose.affinity = {};
  for (GroupShape& group : loose.groups) group.bonds.clear();
  ShapeClass& shape = board.shapes.acquire(std::move(loose));
  Shapes::release(shape);
  if (!enough_nodes(board.nodes, shape, shape.offers, Counting::kAvailable)) return std::nullopt;
  if (is_bound) {
    return Reason{
        .code = ReasonCode::kTopology,
        .text = fmt::format("needs {}; the other pods leave too few such nodes", to_text(*job.shape->shape))};
  }
  return Reason{.code = ReasonCode::kDependency,
                .text = fmt::format("needs {}; too few such nodes are{}", to_text(*job.shape->shape),
                                    ties_of(board, job)),
                .jobs = jobs_tied_to(board, job.id, *job.spec)};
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
  if (!enough_nodes(board.nodes, *job.shape, job.shape->offers, Counting::kAvailable)) {
    if (std::optional<Reason> tied = kept_by_affinity(board, job)) return *tied;
    const std::optional<std::string> away = absences(board, job);
    return {.code = away ? ReasonCode::kUnavailable : ReasonCode::kResources,
            .text = fmt::format("needs {}; {}", to_text(*job.shape->shape),
                                away.value_or("too few such nodes are on"))};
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

  const Fit fit = find_room(board.nodes, allowance.offers(), view, job.length);
  if (fit.whole()) {
    const std::optional<Shortage> shortage = shortage_for(board, charge_of(job, fit.spots), view);
    return shortage ? over_quota(board, *shortage)
                    : Reason{.code = ReasonCode::kPriority, .text = "it fits, and is next to start"};
  }
  if (fit.held_back == fit.missing) return held_for_others(board, view, *fit.a_held_node);
  // What is free may be only of a model or a size that its limits rule out.
  if (allowance.is_narrowed() && find_room(board.nodes, job.shape->offers, view, job.length).whole()) {
    return over_quota(board, *allowance.narrowed_by());
  }
  return short_of_room(board, job, allowance.offers(), fit);
}

bool could_start(Board& board, const Waiter& job, int turn) {
  if (!enough_nodes(board.nodes, *job.shape, job.shape->offers, Counting::kAvailable)) return false;
  const Viewpoint view = own_view(board, job, turn);
  const Allowance allowance(board, view);
  return !allowance.shortage() && find_room(board.nodes, allowance.offers(), view, job.length).whole();
}

}  // namespace muster::sched
