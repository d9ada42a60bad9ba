#include "sched/filling.h"

#include <algorithm>

#include "sched/rights.h"
#include "sched/timeline.h"

namespace muster::sched {
namespace {

bool leaves_for(const Running& occupant, const Waiter& job) {
  return occupant.taken || (occupant.stopping && std::ranges::count(occupant.yields_to, job.id) > 0);
}

// With all gone that may be evicted by these rights.
bool could_be_cleared(const NodeSlot& node, const Offer& offer, const Rights& rights) {
  Amounts room = node.free;
  for (const Occupant& occupant : node.occupants) {
    if (occupant.job->taken || occupant.job->stopping || rights.claim_on(*occupant.job))
      room += occupant.amounts;
  }
  return offer.kind == node.kind && room.covers(offer.demand);
}

// With the nodes that are reserved for it, and those of the claim.
bool could_start_instead(const Waiter& holder, const Rights& rights, const Promise& claim) {
  const std::vector<Spot>& own = holder.promise->spots;
  const auto lacking = std::ranges::count_if(
      own, [&](const Spot& spot) { return !could_be_cleared(*spot.node, *spot.offer, rights); });
  const auto is_own = [&](const Spot& spot) { return std::ranges::count(own, spot.node, &Spot::node) > 0; };
  if (lacking == 0) return std::ranges::any_of(claim.spots, is_own);
  return lacking <= std::ranges::count_if(claim.spots, [&](const Spot& spot) {
           return !is_own(spot) && std::ranges::any_of(holder.shape->storage, [&](const Offer& offer) {
             return could_be_cleared(*spot.node, offer, rights);
           });
         });
}

}  // namespace

void note_what_it_fills(const Board& board, const Waiter& job, std::span<const Spot> spots, int turn,
                        Start& start) {
  const Viewpoint strict{.job = job, .now = board.now, .turn = turn};
  for (const Spot& spot : spots) {
    if (window_on(*spot.node, spot.offer->demand, strict) >= job.length) continue;
    for (const Hold& hold : spot.node->holds) {
      if (!strict.heeds(hold) || hold.turn == Hold::kClaimsTurn || hold.from >= later(board.now, job.length))
        continue;
      if (hold.booking == 0 && std::ranges::count(start.fills, hold.job) == 0)
        start.fills.push_back(hold.job);
      if (hold.booking != 0 && hold.from > board.now)
        start.leave_by = std::min(start.leave_by.value_or(kSomeDay), hold.from);
    }
  }
}

bool only_swaps(const Waiter& job, const Spot& spot) {
  Amounts vacated;
  for (const Occupant& occupant : spot.node->occupants) {
    // What a filler has is its holder's already, so only another filler may take its place.
    const bool is_spoken_for =
        std::ranges::any_of(occupant.job->yields_to, [&](JobId id) { return id != job.id; });
    if (leaves_for(*occupant.job, job) && (job.shape->shape->fills || !is_spoken_for))
      vacated += occupant.amounts;
  }
  return vacated.covers(spot.offer->demand);
}

std::vector<JobId> filled_by_claim(const Board& board, const Waiter& job, std::span<const Spot> spots) {
  Start once_started;
  for (const Spot& spot : spots) {
    for (const Occupant& occupant : spot.node->occupants) {
      if (!leaves_for(*occupant.job, job)) continue;
      std::ranges::copy_if(occupant.job->yields_to, std::back_inserter(once_started.fills), [&](JobId other) {
        return other != job.id && std::ranges::count(spot.node->holds, other, &Hold::job) > 0;
      });
    }
    const auto is_for_a_time = [&](const Hold& hold) { return hold.from > board.now; };
    if (!only_swaps(job, spot) || std::ranges::any_of(spot.node->holds, is_for_a_time))
      note_what_it_fills(board, job, {&spot, 1}, Hold::kLastTurn, once_started);
  }
  return once_started.fills;
}

bool would_lose_its_claim(Board& board, const Waiter& job, const Promise& claim) {
  Running claimant{.id = job.id,
                   .spec = job.spec,
                   .path = job.path,
                   .priority = job.priority,
                   .charge = claim.charge,
                   .start = board.now,
                   .yields_to = claim.fills};
  for (const Spot& spot : claim.spots) claimant.nodes.push_back(spot.node);
  for (Account* account : job.path->all) account->claimed.add(claim.charge, +1);
  const bool loses = std::ranges::any_of(board.promised, [&](const Waiter* holder) {
    if (holder == &job || holder->promise->kind != Promise::Kind::kNodes) return false;
    const Rights rights(board, *holder, holder->promise->charge);
    return rights.claim_on(claimant).value_or(Claim::kTimeSharing) != Claim::kTimeSharing &&
           could_start_instead(*holder, rights, claim);
  });
  for (Account* account : job.path->all) account->claimed.add(claim.charge, -1);
  return loses;
}

}  // namespace muster::sched
