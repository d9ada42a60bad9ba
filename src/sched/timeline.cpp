#include "sched/timeline.h"

#include <algorithm>

namespace muster::sched {
namespace {

// Free room over time, as steps. Intervals are half-open, so one job may start at the instant another ends.
class Steps {
 public:
  Steps(const NodeSlot& node, const Viewpoint& view) : now_(view.now), free_(free_on(node, view)) {
    changes().clear();
    for (const Occupant& occupant : node.occupants) {
      if (!view.disregards(*occupant.job)) give(occupant.amounts, end_of(occupant), kSomeDay);
    }
    for (const Hold& hold : node.holds) {
      if (!view.heeds(hold)) continue;
      change(hold.from, hold.amounts, false);
      change(hold.until, hold.amounts, true);
      // A job for which the booking was made is using it, not adding to it.
      for (const Occupant& occupant : node.occupants) {
        if ((occupant.job->bookings & hold.booking) == 0 || view.disregards(*occupant.job)) continue;
        give(occupant.amounts, hold.from, std::min(hold.until, end_of(occupant)));
      }
    }
    std::ranges::sort(changes(), {}, &Change::at);
  }

  [[nodiscard]] const Amounts& free() const { return free_; }
  // When the present step is over.
  [[nodiscard]] Instant until() const { return next_ < changes().size() ? changes()[next_].at : kSomeDay; }
  void advance() {
    for (const Instant at = until(); next_ < changes().size() && changes()[next_].at == at; ++next_)
      apply(changes()[next_]);
  }

 private:
  struct Change {
    Instant at;
    const Amounts* amounts = nullptr;
    bool frees = false;
  };

  // Reused, since this is the innermost loop of planning.
  static std::vector<Change>& changes() {
    thread_local std::vector<Change> buffer;
    return buffer;
  }

  // One that is overdue is about to end, but has not.
  [[nodiscard]] Instant end_of(const Occupant& occupant) const { return std::max(occupant.end, now_ + 1ms); }

  void give(const Amounts& amounts, Instant from, Instant until) {
    if (from >= until) return;
    change(from, amounts, true);
    change(until, amounts, false);
  }
  void change(Instant at, const Amounts& amounts, bool frees) {
    if (at <= now_) {
      apply({.amounts = &amounts, .frees = frees});
    } else if (at != kSomeDay) {
      changes().push_back({.at = at, .amounts = &amounts, .frees = frees});
    }
  }
  void apply(const Change& change) { change.frees ? free_ += * change.amounts : free_ -= *change.amounts; }

  Instant now_;
  Amounts free_;
  std::size_t next_ = 0;
};

bool has_holds(const NodeSlot& node, const Viewpoint& view) {
  return std::ranges::any_of(node.holds, [&](const Hold& hold) { return view.heeds(hold); });
}

}  // namespace

bool Viewpoint::heeds(const Hold& hold) const {
  const Shape& shape = *job.shape->shape;
  if (hold.booking != 0) {
    const bool has_time_to_leave = filling && now + shape.safe_for + shape.grace < hold.from;
    return (hold.booking & shape.bookings) == 0 && now < hold.until && !has_time_to_leave;
  }
  if (hold.job == job.id) return false;
  if (hold.turn == Hold::kClaimsTurn) return true;
  if (hold.turn >= turn || (hold.gives_way_to & shape.bookings) != 0) return false;
  if (hold.for_some_day) return !filling && !swapping;
  return !filling || now + shape.safe_for > std::max(hold.from, now);
}

bool Viewpoint::disregards(const Running& occupant) const {
  if (absent == Absent::kVictims) return occupant.stopping || occupant.taken;
  return absent == Absent::kItsFillers && occupant.taken;
}

Amounts free_on(const NodeSlot& node, const Viewpoint& view) {
  Amounts free = node.free;
  if (view.absent == Viewpoint::Absent::kNobody) return free;
  for (const Occupant& occupant : node.occupants) {
    if (!view.disregards(*occupant.job)) continue;
    free += occupant.amounts;
    free.of[0] -= (occupant.gpus - node.usable).size().count;
  }
  return free;
}

Duration window_on(const NodeSlot& node, const Amounts& demand, const Viewpoint& view) {
  if (!free_on(node, view).covers(demand)) return 0s;
  if (!has_holds(node, view)) return kForever;
  Steps steps(node, view);
  for (Instant since = view.now; since != kSomeDay; steps.advance()) {
    if (!steps.free().covers(demand)) return since - view.now;
    since = steps.until();
  }
  return kForever;
}

Instant earliest_on(const NodeSlot& node, const Amounts& demand, Instant from, const Viewpoint& view) {
  if (!has_holds(node, view)) {
    if (free_on(node, view).covers(demand)) return from;
    if (node.first_end == kSomeDay) return kSomeDay;
  }
  Steps steps(node, view);
  for (Instant start = from;; steps.advance()) {
    const Instant until = steps.until();
    if (until > start && !steps.free().covers(demand)) start = until;
    if (until == kSomeDay || (until > start && until >= later(start, view.job.length))) return start;
  }
}

}  // namespace muster::sched
