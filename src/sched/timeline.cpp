#include "sched/timeline.h"

#include <algorithm>

namespace muster::sched {
namespace {

// An occupant that is overdue is about to end, but has not.
Instant not_past(Instant end, Instant now) { return std::max(end, now + 1ms); }

// Free room over time, as steps. Intervals are half-open, so one job may start at the instant another ends.
class Steps {
 public:
  Steps(const NodeSlot& node, const Viewpoint& view) : now_(view.now), room_(room_on(node, view)) {
    changes().clear();
    for (const Occupant& occupant : node.occupants) {
      if (!view.disregards(*occupant.job)) add({.at = end_of(occupant), .use = &occupant.use, .frees = true});
    }
    for (const Hold& hold : node.holds) {
      if (!view.heeds(hold)) continue;
      add({.at = hold.from, .use = &hold.use});
      add({.at = hold.until, .use = &hold.use, .frees = true});
      // A job for which the booking was made is using it, not adding to it.
      for (const Occupant& occupant : node.occupants) {
        const Instant until = std::min(hold.until, end_of(occupant));
        if ((occupant.job->bookings & hold.booking) == 0 || view.disregards(*occupant.job) ||
            hold.from >= until)
          continue;
        add({.at = hold.from, .use = &occupant.use, .frees = true, .only_amounts = true});
        add({.at = until, .use = &occupant.use, .only_amounts = true});
      }
    }
    std::ranges::sort(changes(), {}, &Change::at);
  }

  [[nodiscard]] bool holds(const Spot& spot) const { return room_.holds(spot.need(), spot.piece); }
  // When the present step is over.
  [[nodiscard]] Instant until() const { return next_ < changes().size() ? changes()[next_].at : kSomeDay; }
  void advance() {
    for (const Instant at = until(); next_ < changes().size() && changes()[next_].at == at; ++next_)
      apply(changes()[next_]);
  }

 private:
  struct Change {
    Instant at;
    const Use* use = nullptr;
    bool frees = false;
    bool only_amounts = false;
  };

  // Reused, since this is the innermost loop of planning.
  static std::vector<Change>& changes() {
    thread_local std::vector<Change> buffer;
    return buffer;
  }

  [[nodiscard]] Instant end_of(const Occupant& occupant) const { return not_past(occupant.end, now_); }

  void add(const Change& change) {
    if (change.at <= now_) {
      apply(change);
    } else if (change.at != kSomeDay) {
      changes().push_back(change);
    }
  }
  void apply(const Change& change) {
    if (change.only_amounts) {
      change.frees ? room_.give(change.use->amounts) : room_.take(change.use->amounts);
    } else {
      change.frees ? room_.give(*change.use) : room_.take(*change.use);
    }
  }

  Instant now_;
  Room room_;
  std::size_t next_ = 0;
};

bool has_holds(const NodeSlot& node, const Viewpoint& view) {
  return std::ranges::any_of(node.holds, [&](const Hold& hold) { return view.heeds(hold); });
}

bool is_free(const Spot& spot, const Viewpoint& view) {
  return view.absent == Viewpoint::Absent::kNobody ? spot.node->room.holds(spot.need(), spot.piece)
                                                   : room_on(*spot.node, view).holds(spot.need(), spot.piece);
}

// Then the node's occupants need not be looked at. It is so for most tasks of gangs.
bool waits_for_all(const Spot& spot, const Viewpoint& view) {
  const NodeSlot& node = *spot.node;
  const Gpus wanted = spot.need().basic().gpus;
  return view.absent == Viewpoint::Absent::kNobody && wanted > Gpus{0} &&
         wanted == node.traits->capacity.basic().gpus && node.last_end_on_gpus == node.last_end;
}

Instant earliest_at(const Spot& spot, Instant from, const Viewpoint& view) {
  if (!has_holds(*spot.node, view)) {
    if (is_free(spot, view)) return from;
    if (spot.node->first_end == kSomeDay) return kSomeDay;
    if (waits_for_all(spot, view)) return std::max(from, not_past(spot.node->last_end, view.now));
  }
  Steps steps(*spot.node, view);
  for (Instant start = from;; steps.advance()) {
    const Instant until = steps.until();
    if (until > start && !steps.holds(spot)) start = until;
    if (until == kSomeDay || (until > start && until >= later(start, view.job.length))) return start;
  }
}

}  // namespace

bool Viewpoint::heeds(const Hold& hold) const {
  const Shape& shape = *job.shape->shape;
  if (hold.booking != 0) {
    const bool has_time_to_leave = filling && now + shape.safe_for + shape.grace < hold.from;
    return (hold.booking & shape.bookings) == 0 && now < hold.until && !has_time_to_leave;
  }
  if (hold.turn == Hold::kLastTurn) return fetching;
  if (hold.job == job.id) return false;
  if (hold.turn == Hold::kClaimsTurn) return true;
  if (hold.turn >= turn || (hold.gives_way_to & shape.bookings) != 0) return false;
  if (hold.for_some_day) return !filling && !swapping;
  return !filling || now + shape.safe_for > std::max(hold.from, now);
}

bool Viewpoint::disregards(const Running& occupant) const {
  if (absent == Absent::kVictims) return occupant.stopping || occupant.taken;
  return absent == Absent::kTaken && occupant.taken;
}

Room room_on(const NodeSlot& node, const Viewpoint& view) {
  Room room = node.room;
  if (view.absent == Viewpoint::Absent::kNobody) return room;
  for (const Occupant& occupant : node.occupants) {
    if (view.disregards(*occupant.job)) room.give(occupant.use);
  }
  return room;
}

Duration window_at(const Spot& spot, const Viewpoint& view) {
  if (!is_free(spot, view)) return 0s;
  if (!has_holds(*spot.node, view)) return kForever;
  Steps steps(*spot.node, view);
  for (Instant since = view.now; since != kSomeDay; steps.advance()) {
    if (!steps.holds(spot)) return since - view.now;
    since = steps.until();
  }
  return kForever;
}

Duration widen(Spot& spot, const Viewpoint& view) {
  Duration longest{};
  Spot tried = spot;
  each_piece(*spot.node, *spot.offer, [&](const Piece& piece) {
    tried.piece = piece;
    const Duration window = longest == kForever ? 0s : window_at(tried, view);
    if (window <= longest) return;
    longest = window;
    spot = tried;
  });
  return longest;
}

// Of pieces that are to be had equally soon, or only some day, the one that lacks the least.
Instant hasten(Spot& spot, Instant from, const Viewpoint& view) {
  if (spot.offer->pieces.empty()) return earliest_at(spot, from, view);
  std::optional<std::pair<Instant, GpuShare>> best;
  Spot tried = spot;
  each_piece(*spot.node, *spot.offer, [&](const Piece& piece) {
    tried.piece = piece;
    const std::pair own(earliest_at(tried, from, view), spot.node->room.lack({}, piece).gpus);
    if (best && own >= *best) return;
    best = own;
    spot = tried;
  });
  return best->first;
}

GpuSet cards_held_for_pieces(const NodeSlot& node) {
  GpuSet cards;
  for (const Hold& hold : node.holds) {
    if (!hold.use.piece.empty()) cards.insert(hold.use.piece.card);
  }
  return cards;
}

}  // namespace muster::sched
