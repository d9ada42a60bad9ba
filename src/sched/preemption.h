#pragma once

#include <optional>
#include <vector>

#include "sched/board.h"
#include "sched/decision.h"
#include "sched/rights.h"

namespace muster::sched {

// While no more jobs run than this, all are considered as victims. Beyond it, a sample that suits the job's
// size.
inline constexpr std::size_t kVictimsSampled = 2048;

struct Eviction {
  Promise claim;
  std::vector<Victim> victims;  // None if those that are stopping already are enough.
};

// A whole plan by which the job could start, or nothing. Changes nothing either way.
//
// No victim of a plan could be spared. Among such plans it seeks one that only shrinks elastic jobs, then the
// one without interactive jobs, then with the lowest priorities, the least unsaved work and the fewest
// victims: exactly on each node, and greedily across them. With `movable`, its victims are those that pass
// that test, whatever the job's rights.
[[nodiscard]] std::optional<Eviction> plan_eviction(Board& board, const Waiter& job,
                                                    const Movable& movable = {});

}  // namespace muster::sched
