#include "sched/rivals.h"

#include <algorithm>

#include "sched/fit.h"
#include "sched/quota.h"
#include "sched/rights.h"

namespace muster::sched {
namespace {

constexpr std::size_t kClassesOfAQueue = 32;

// With all gone that may be evicted by these rights.
bool could_be_cleared(const NodeSlot& node, const Offer& offer, const Rights& rights) {
  if (!node.suits(offer)) return false;
  Room room = node.room;
  for (const Occupant& occupant : node.occupants) {
    if (occupant.job->taken || occupant.job->stopping || rights.claim_on(*occupant.job))
      room.give(occupant.use);
  }
  return has_place_for(room, offer);
}

// With the nodes of the claim, and those that are reserved for it.
bool could_start_instead(const Waiter& rival, const Rights& rights, const Promise& claim) {
  const std::span<const Spot> own = rival.promise ? rival.promise->spots : std::span<const Spot>();
  const auto is_own = [&](const Spot& spot) { return std::ranges::count(own, spot.node, &Spot::node) > 0; };
  const auto lacking = rival.shape->tasks - std::ranges::count_if(own, [&](const Spot& spot) {
                         return could_be_cleared(*spot.node, *spot.offer, rights);
                       });
  if (lacking == 0) return std::ranges::any_of(claim.spots, is_own);
  return lacking <= std::ranges::count_if(claim.spots, [&](const Spot& spot) {
           return !is_own(spot) && std::ranges::any_of(rival.shape->storage, [&](const Offer& offer) {
             return could_be_cleared(*spot.node, offer, rights);
           });
         });
}

bool threatens(Board& board, const Waiter& rival, Running& claimant, const Promise& claim) {
  const Offers& offers = rival.shape->offers;
  if (rival.id == claimant.id || std::ranges::any_of(offers, [](const auto& each) { return each.empty(); }))
    return false;
  const Charge charge = likely_charge(rival, offers);
  const Rights rights(board, rival, charge, Outlook::kOnceSettled);
  const std::optional<Claim> right = rights.claim_on(claimant);
  // One without a reservation is new to us only if it has come within its guarantee.
  if (!right || right == Claim::kTimeSharing || (!rival.promise && right != Claim::kReclaim)) return false;
  const Viewpoint view{.job = rival, .now = board.now, .absent = Viewpoint::Absent::kVictims};
  return could_start_instead(rival, rights, claim) &&
         (rival.promise || (!shortage_for(board, charge, view) &&
                            !find_room(board.nodes, offers, {.job = rival, .now = board.now}, 1ms).whole()));
}

// The claim itself takes its victims' queues down, perhaps below their guarantees.
bool wakes_a_rival(Board& board, Running& claimant, const Promise& claim) {
  const auto is_rival = [&](const Waiter& other) { return threatens(board, other, claimant, claim); };
  std::set<const Account*> seen;
  return std::ranges::any_of(claim.victims, [&](JobId id) {
    const Running& victim = board.running.at(id);
    const auto falls_short = [](const Account* queue) {
      return std::ranges::any_of(queue->guarantee, [&](const Charge::Item& item) {
        return queue->settled(item.dimension) < item.count;
      });
    };
    if (std::ranges::none_of(victim.path->queues, falls_short)) return false;
    if (!victim.stopping && !victim.spec->interactive && is_rival(*Probe(board, victim))) return true;
    return seen.insert(&victim.path->leaf()).second &&
           std::ranges::any_of(Line::heads_in(*victim.path, kClassesOfAQueue),
                               [&](const Waiter* other) { return is_rival(*other); });
  });
}

}  // namespace

bool would_lose_its_claim(Board& board, const Waiter& job, const Promise& claim) {
  Running claimant{.id = job.id,
                   .path = job.path,
                   .leaf = &job.path->leaf(),
                   .priority = job.priority,
                   .is_preemptible = job.spec->is_preemptible(),
                   .yields_to = claim.fills,
                   .spec = job.spec,
                   .charge = claim.charge,
                   .start = board.now};
  for (const Spot& spot : claim.spots) claimant.nodes.push_back(spot.node);
  const auto holds_nodes_and_threatens = [&](const Waiter* holder) {
    return holder->promise->kind == Promise::Kind::kNodes && threatens(board, *holder, claimant, claim);
  };
  for (Account* account : job.path->all) account->claimed.add(claim.charge, +1);
  const bool loses =
      std::ranges::any_of(board.promised, holds_nodes_and_threatens) || wakes_a_rival(board, claimant, claim);
  for (Account* account : job.path->all) account->claimed.add(claim.charge, -1);
  return loses;
}

}  // namespace muster::sched
