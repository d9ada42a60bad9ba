#include "sched/moving.h"

#include <fmt/core.h>

#include <algorithm>

#include "sched/elastic.h"
#include "sched/fit.h"
#include "sched/placement.h"
#include "sched/preemption.h"
#include "sched/quota.h"
#include "sched/trial.h"

namespace muster::sched {
namespace {

constexpr int kPlansTried = 8;

void hold_at(const std::vector<Spot>& spots, JobId job, Instant now) {
  for (const Spot& spot : spots) {
    spot.node->holds.push_back(
        {.turn = Hold::kClaimsTurn, .job = job, .use = spot.use(), .from = now, .until = kSomeDay});
  }
}

void let_go(const std::vector<Spot>& spots, JobId job) {
  for (const Spot& spot : spots)
    std::erase_if(spot.node->holds, [&](const Hold& hold) { return hold.job == job; });
}

// Only on the model that it has, so that it counts for the same and needs no new quota.
Offers offers_for(const Board& board, const Waiter& mover, const Running& running) {
  Offers offers = mover.shape->offers;
  const auto is_another_model = [&](const Offer* offer) {
    const std::string& model = board.nodes.stocks()[offer->kind].kind.gpu_type;
    return offer->gpus() > GpuShare{0} && std::ranges::none_of(running.nodes, [&](const NodeSlot* node) {
             return node->traits->gpu_type == model;
           });
  };
  for (std::vector<const Offer*>& group : offers) std::erase_if(group, is_another_model);
  return offers;
}

// Keeps a landing for each victim, or keeps none and returns one that has nowhere to go.
std::optional<JobId> land_victims(Board& board, const Waiter& job, const Eviction& plan) {
  Trial gone;
  for (const Victim& victim : plan.victims) gone.take({.job = &board.running.at(victim.job)});
  std::vector<Target> largest_first = gone.taken();
  std::ranges::sort(largest_first, std::greater{}, [](const Target& target) {
    return std::pair(target.job->charge[Dimension::kGpus], target.job->id);
  });
  hold_at(plan.claim.spots, job.id, board.now);
  std::map<JobId, Landing> landings;
  std::optional<JobId> homeless;
  for (const Target& target : largest_first) {
    const Probe mover(board, *target.job);
    const Viewpoint view{.job = *mover, .now = board.now, .absent = Viewpoint::Absent::kTaken};
    std::optional<std::vector<Spot>> spots = best_room(board, offers_for(board, *mover, *target.job), view);
    if (!spots) {
      homeless = mover->id;
      break;
    }
    hold_at(*spots, mover->id, board.now);
    landings[mover->id] = {.shape = mover->shape, .spots = std::move(*spots), .after = plan.claim.victims};
  }
  let_go(plan.claim.spots, job.id);
  for (auto& [id, landing] : landings) {
    if (homeless) {
      let_go(landing.spots, id);
    } else {
      ++landing.shape->users;
      board.landings[id] = std::move(landing);
    }
  }
  return homeless;
}

// Away from its old nodes, since its claimant has yet to claim those again.
std::optional<std::vector<Spot>> room_elsewhere(Board& board, const Waiter& mover, const Running& running) {
  for (NodeSlot* node : running.nodes) {
    node->holds.push_back({.turn = Hold::kClaimsTurn,
                           .use = {.amounts = node->traits->capacity},
                           .from = board.now,
                           .until = kSomeDay});
  }
  std::optional<std::vector<Spot>> spots =
      best_room(board, offers_for(board, mover, running), {.job = mover, .now = board.now});
  for (NodeSlot* node : running.nodes) node->holds.pop_back();
  return spots;
}

// As if it had left already, and came before every reservation. An elastic job may do with fewer nodes.
std::optional<std::vector<Spot>> room_without(Board& board, const Waiter& mover, const Running& running) {
  const Vacated vacated(board, running);
  const Offers offers = offers_for(board, mover, running);
  const Viewpoint view{.job = mover, .now = board.now, .turn = 0};
  if (!find_room(board.nodes, offers, view, mover.length).whole()) return std::nullopt;
  if (running.spare_nodes > 0) {
    if (auto spots = largest_room(board, view, mover.shape->tasks, static_cast<int>(running.nodes.size())))
      return as_offered_to(mover, std::move(*spots));
  }
  return best_room(board, offers, view);
}

// Returns whether there was room.
bool land_alone(Board& board, const Running& running) {
  const Probe mover(board, running);
  const bool is_rescue = board.endangered.contains(running.id);
  std::optional<std::vector<Spot>> spots =
      (is_rescue ? room_without : room_elsewhere)(board, *mover, running);
  if (!spots) return false;
  keep_landing(board, running.id,
               {.shape = mover->shape,
                .spots = std::move(*spots),
                .fills = is_rescue ? running.yields_to : std::vector<JobId>()});
  return true;
}

// Nothing if its GPUs are all healthy again.
std::optional<std::string> danger_to(const Running& running) {
  for (const NodeSlot* node : running.nodes) {
    const GpuSet cards = std::ranges::find(node->occupants, &running, &Occupant::job)->use.cards();
    if (const GpuSet ailing = cards & node->record->ailing_gpus; ailing != GpuSet{})
      return fmt::format("on {}, {}", node->name,
                         node->record->report.health.find_gpu(ailing.first())->summary());
  }
  return std::nullopt;
}

}  // namespace

Vacated::Vacated(Board& board, const Running& job) : board_(board), job_(job) {
  for (NodeSlot* node : job.nodes) {
    places_.push_back(*std::ranges::find(node->occupants, &job, &Occupant::job));
    board.nodes.vacate(*node, &job);
  }
}

Vacated::~Vacated() {
  for (std::size_t rank = 0; rank < places_.size(); ++rank)
    board_.nodes.occupy(*job_.nodes[rank], places_[rank]);
}

void keep_landing(Board& board, JobId job, Landing landing) {
  hold_at(landing.spots, job, board.now);
  ++landing.shape->users;
  board.landings[job] = std::move(landing);
}

void note_endangered(Board& board, const NodeSlot& node) {
  for (const Occupant& occupant : node.occupants) {
    if (occupant.use.cards().overlaps(node.record->ailing_gpus) && occupant.job->spec->is_resumable())
      board.endangered.insert(occupant.job->id);
  }
}

std::optional<Evict> try_rescue(Board& board, JobId id) {
  if (!board.endangered.contains(id) || board.stopping.contains(id) || board.followers.contains(id))
    return std::nullopt;
  const Running& running = board.running.at(id);
  std::optional<std::string> danger = danger_to(running);
  if (!danger) board.endangered.erase(id);
  if (!danger || !land_alone(board, running)) return std::nullopt;
  return Evict{.victims = {{.job = id, .why = {.claim = Claim::kHealth, .text = std::move(*danger)}}}};
}

std::optional<Evict> try_moves(Board& board, Waiter& job, Instant otherwise) {
  std::map<JobId, bool> known;
  const Movable movable = [&](const Running& running) {
    // The pods that would follow its own are not yet there, so no landing could be kept for them.
    if (!running.spec->is_resumable() || running.spec->is_of_pods() || running.spec->array ||
        running.spec->is_elastic() || board.followers.contains(running.id))
      return false;
    const auto [entry, added] = known.try_emplace(running.id);
    if (!added) return entry->second;
    const Probe mover(board, running);
    const Viewpoint view{.job = *mover, .now = board.now};
    return entry->second =
               find_room(board.nodes, offers_for(board, *mover, running), view, mover->length).whole();
  };
  for (int tries = 0; tries < kPlansTried; ++tries) {
    std::optional<Eviction> plan = plan_eviction(board, job, movable);
    if (!plan || plan->claim.victims.empty() || plan->claim.start >= otherwise ||
        shortage_for(board, plan->claim.charge, {.job = job, .now = board.now}))
      return std::nullopt;
    if (const std::optional<JobId> homeless = land_victims(board, job, *plan)) {
      known[*homeless] = false;
      continue;
    }
    give_promise(board, job, std::move(plan->claim));
    return Evict{.victims = std::move(plan->victims)};
  }
  return std::nullopt;
}

void claim_landings(Board& board) {
  for (const JobId id : board.moving) {
    if (!board.landings.contains(id)) land_alone(board, board.running.at(id));
  }
  std::erase_if(board.landings, [&](const auto& entry) {
    const auto& [id, landing] = entry;
    if (board.stopping.contains(id)) return false;
    let_go(landing.spots, id);
    for (const Spot& spot : landing.spots) board.freed.push_back(spot.node);
    const auto mover = board.waiting.find(id);
    if (mover != board.waiting.end() && mover->second.shape == landing.shape && !mover->second.promise) {
      give_promise(board, mover->second,
                   {.kind = Promise::Kind::kClaim,
                    .start = board.now,
                    .from = board.now,
                    .spots = landing.spots,
                    .charge = charge_of(mover->second, landing.spots),
                    .victims = landing.after,
                    .fills = landing.fills});
    }
    Shapes::release(*landing.shape);
    return true;
  });
}

}  // namespace muster::sched
