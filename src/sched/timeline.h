#pragma once

#include <vector>

#include "sched/jobs.h"

namespace muster::sched {

// For whom, and on what assumptions, a node's future is looked at.
struct Viewpoint {
  enum class Absent : std::uint8_t {
    kNobody,
    kTaken,    // Those that are marked so.
    kVictims,  // All that are stopping, too.
  };

  const Waiter& job;
  Instant now;
  int turn = Hold::kLastTurn;
  Absent absent = Absent::kNobody;
  bool filling = false;   // It may disregard the reservations and bookings that it could leave in time.
  bool swapping = false;  // It may disregard reservations for some day.
  bool fetching = false;  // It seeks a place for its inputs, and so heeds what others that do intend.

  [[nodiscard]] bool heeds(const Hold& hold) const;
  [[nodiscard]] bool disregards(const Running& occupant) const;
};

// What the node has free at once, before any hold.
[[nodiscard]] Room room_on(const NodeSlot& node, const Viewpoint& view);

// For how long from now the task could be at that spot: not at all, until some hold begins, or for ever.
// Running jobs are taken to run to their limits. O(1) without holds, else O(n log n) in its jobs and holds.
[[nodiscard]] Duration window_at(const Spot& spot, const Viewpoint& view);
// The same, and gives the spot the piece with which that is longest.
Duration widen(Spot& spot, const Viewpoint& view);

// The first time, from `from` on, at which the node has room for the job's whole length. Gives the spot the
// piece with which it has.
Instant hasten(Spot& spot, Instant from, const Viewpoint& view);

[[nodiscard]] GpuSet cards_held_for_pieces(const NodeSlot& node);

// Calls `visit` with each piece that is worth trying: of cards that nobody has or waits for, only one. For a
// task that has its GPUs whole, that is the empty piece.
template <class Visit>
void each_piece(const NodeSlot& node, const Offer& offer, Visit visit) {
  if (offer.pieces.empty()) return visit(Piece{});
  GpuSet alike = node.room.blank() - cards_held_for_pieces(node);
  if (alike != GpuSet{}) alike = alike - closest_cards(*node.traits, alike, Gpus{1});
  for (const Piece& piece : offer.pieces) {
    if (!alike.contains(piece.card)) visit(piece);
  }
}

}  // namespace muster::sched
