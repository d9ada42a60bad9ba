#pragma once

#include <vector>

#include "sched/jobs.h"

namespace muster::sched {

// For whom, and on what assumptions, a node's future is looked at.
struct Viewpoint {
  enum class Absent : std::uint8_t {
    kNobody,
    kItsFillers,  // They would be stopped for it, and are marked as taken.
    kVictims,     // All that are stopping, or that its plan has taken.
  };

  const Waiter& job;
  Instant now;
  int turn = Hold::kLastTurn;
  Absent absent = Absent::kNobody;
  bool filling = false;   // It may disregard the reservations and bookings that it could leave in time.
  bool swapping = false;  // It may disregard reservations for some day.

  [[nodiscard]] bool heeds(const Hold& hold) const;
  [[nodiscard]] bool disregards(const Running& occupant) const;
};

// What the node has free at once, before any hold.
[[nodiscard]] Amounts free_on(const NodeSlot& node, const Viewpoint& view);

// For how long from now the node has `demand` to spare: nothing, until some hold begins, or for ever.
// Running jobs are taken to run to their limits. O(1) without holds, else O(n log n) in its jobs and holds.
[[nodiscard]] Duration window_on(const NodeSlot& node, const Amounts& demand, const Viewpoint& view);

// The first time, from `from` on, at which the node has `demand` to spare for the job's whole length.
[[nodiscard]] Instant earliest_on(const NodeSlot& node, const Amounts& demand, Instant from,
                                  const Viewpoint& view);

}  // namespace muster::sched
