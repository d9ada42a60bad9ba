#include "sched/filling.h"

#include <algorithm>

#include "sched/timeline.h"

namespace muster::sched {
namespace {

bool leaves_for(const Running& occupant, const Waiter& job) {
  return occupant.taken || (occupant.stopping && std::ranges::count(occupant.yields_to, job.id) > 0);
}

}  // namespace

void note_what_it_fills(const Board& board, const Waiter& job, std::span<const Spot> spots, int turn,
                        Start& start) {
  const Viewpoint strict{.job = job, .now = board.now, .turn = turn};
  for (const Spot& spot : spots) {
    if (window_at(spot, strict) >= job.length) continue;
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
  GpuShare gpus;
  for (const Occupant& occupant : spot.node->occupants) {
    // What a filler has is its holder's already, so only another filler may take its place.
    const bool is_spoken_for =
        std::ranges::any_of(occupant.job->yields_to, [&](JobId id) { return id != job.id; });
    if (leaves_for(*occupant.job, job) && (job.shape->shape->fills || !is_spoken_for)) {
      vacated += occupant.use.amounts;
      gpus = gpus + (kWholeGpu * occupant.use.amounts.of[0]) + occupant.use.piece.share;
    }
  }
  vacated.of[0] = gpus.count / kWholeGpu.count;
  return vacated.covers(spot.need()) && gpus >= spot.offer->gpus();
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

}  // namespace muster::sched
