#include "sched/fit.h"

#include <algorithm>

#include "sched/gathering.h"
#include "sched/seating.h"

namespace muster::sched {
namespace {

// The domains in which the first group had room, but the others had none.
struct DeadEnds {
  std::optional<int> level;
  boost::unordered_flat_set<int> domains;

  [[nodiscard]] bool has(const NodeSlot& node) const { return level && domains.contains(node.place[*level]); }
  // Returns whether another try is worth it.
  bool add(std::span<const Spot> placed) {
    return level && !placed.empty() && domains.insert(placed.front().node->place[*level]).second;
  }
};

class GroupFinder {
 public:
  GroupFinder(int group, const Viewpoint& view, Fit& fit)
      : group_(group), rules_(view.job.shape->rules[group]), view_(view), fit_(fit), gathering_(rules_) {}

  void find(NodeIndex& nodes, const std::vector<const Offer*>& offers, Duration length,
            const DeadEnds& dead_ends) {
    const Seating seating(nodes, *view_.job.shape, group_, fit_.spots);
    const auto try_seat = [&](Spot spot) {
      if (spot.sum != nullptr && !spot.node->room.holds(*spot.sum, {})) return false;
      const Duration window =
          spot.node->holds.empty() && spot.offer->pieces.empty() ? kForever : widen(spot, view_);
      window >= length ? add(spot) : static_cast<void>(held_.emplace_back(window, spot));
      return !is_whole_;
    };
    for (auto offer = offers.begin(); offer != offers.end() && !is_whole_; ++offer) {
      nodes.each_with_room(**offer, [&](NodeSlot& node) {
        if (!dead_ends.has(node)) seating.each_seat(node, **offer, try_seat);
        return is_whole_ ? Next::kStop : Next::kNode;
      });
    }
    if (!is_whole_) count_shortfall();
    if (!is_whole_) return;
    for (const int member : gathering_.gang()) fit_.spots.push_back(seen_[member]);
  }

 private:
  void add(const Spot& spot) {
    seen_.push_back(spot);
    is_whole_ = gathering_.add(*spot.node, *spot.offer);
  }

  // Goes on with the nodes that are held, those that it could have for longest first.
  void count_shortfall() {
    const int missing = rules_.nodes - gathering_.most_usable();
    const bool is_first = fit_.missing == fit_.held_back;
    fit_.missing += missing;
    std::ranges::sort(held_, {},
                      [](const auto& entry) { return std::pair(-entry.first, entry.second.node->number); });
    for (const auto& [window, spot] : held_) {
      add(spot);
      if (!is_whole_) continue;
      fit_.held_back += missing;
      fit_.longest = std::min(fit_.longest, window);
      if (fit_.a_held_node == nullptr) fit_.a_held_node = spot.node;
      return;
    }
    fit_.longest = 0s;
    if (!is_first) return;
    fit_.group = group_;
    fit_.with_room = static_cast<int>(seen_.size());
    fit_.of_one_model = gathering_.most_seen();
    fit_.together = gathering_.most_usable();
  }

  int group_;
  const GangRules& rules_;
  const Viewpoint& view_;
  Fit& fit_;
  Gathering gathering_;
  std::vector<Spot> seen_;
  std::vector<std::pair<Duration, Spot>> held_;
  bool is_whole_ = false;
};

int count_of(const Stock& stock, Counting counting) {
  if (counting == Counting::kAll) return stock.total;
  return counting == Counting::kExpected ? stock.expected : stock.available;
}

bool counts(const NodeSlot& node, Counting counting) {
  if (counting == Counting::kAll) return node.record != nullptr;
  return counting == Counting::kExpected ? node.is_expected() : !node.absence;
}

bool enough_of_kinds(const NodeIndex& nodes, const ShapeClass& shape, const Offers& offers,
                     Counting counting) {
  std::vector<int> taken(offers.size() > 1 ? nodes.stocks().size() : 0);
  const auto left = [&](const Offer* offer) {
    return count_of(nodes.stocks()[offer->kind], counting) - (taken.empty() ? 0 : taken[offer->kind]);
  };
  for (const int group : shape.choosiest_first) {
    int wanted = shape.rules[group].nodes;
    const auto model = std::ranges::find_if(offers[group], [&](const Offer* first) {
      int total = 0;
      for (const Offer* offer : offers[group]) total += offer->model == first->model ? left(offer) : 0;
      return total >= wanted;
    });
    if (model == offers[group].end()) return false;
    for (const Offer* offer : offers[group]) {
      if (taken.empty() || offer->model != (*model)->model) continue;
      const int used = std::min(wanted, left(offer));
      taken[offer->kind] += used;
      wanted -= used;
    }
  }
  return true;
}

// Adds the group's spots to `placed`, if there are enough.
bool enough_one_by_one(NodeIndex& nodes, const ShapeClass& shape, int group,
                       const std::vector<const Offer*>& offers, Counting counting, const DeadEnds& dead_ends,
                       std::vector<Spot>& placed) {
  if (offers.empty()) return false;
  const Seating seating(nodes, shape, group, placed);
  Gathering gathering(shape.rules[group]);
  std::vector<Spot> seen;
  bool is_whole = false;
  const auto completes = [&](NodeSlot& node) {
    const KindIndex kind = counting == Counting::kAll ? node.sound_kind : node.kind;
    const auto offer = std::ranges::find(offers, kind, &Offer::kind);
    if (offer == offers.end() || !counts(node, counting) || !node.is_selected_for(**offer) ||
        dead_ends.has(node))
      return false;
    seating.each_seat(node, **offer, [&](const Spot& spot) {
      seen.push_back(spot);
      is_whole = gathering.add(node, **offer);
      return !is_whole;
    });
    return is_whole;
  };
  const Selection* selection = offers.front()->selection.get();
  if (selection != nullptr
          ? std::ranges::none_of(selection->members, [&](int number) { return completes(nodes[number]); })
          : std::ranges::none_of(nodes.slots(), completes))
    return false;
  for (const int member : gathering.gang()) placed.push_back(seen[member]);
  return true;
}

}  // namespace

Fit find_room(NodeIndex& nodes, const Offers& offers, const Viewpoint& view, Duration length) {
  DeadEnds dead_ends{.level = common_level(nodes, *view.job.shape)};
  const auto search = [&] {
    Fit found;
    for (const int group : view.job.shape->choosiest_first)
      GroupFinder(group, view, found).find(nodes, offers[group], length, dead_ends);
    return found;
  };
  Fit fit = search();
  for (std::vector<Spot> tried;
       !fit.whole() && dead_ends.add(dead_ends.domains.empty() ? fit.spots : tried);) {
    Fit elsewhere = search();
    tried = elsewhere.spots;
    if (elsewhere.whole() || (fit.a_held_node == nullptr && elsewhere.a_held_node != nullptr))
      fit = std::move(elsewhere);
  }
  // A shorter job might have had its groups placed otherwise.
  if (!fit.whole() && offers.size() > 1 && fit.a_held_node != nullptr) fit.longest = length - 1ms;
  return fit;
}

bool enough_nodes(NodeIndex& nodes, const ShapeClass& shape, const Offers& offers, Counting counting) {
  if (!shape.is_particular && enough_of_kinds(nodes, shape, offers, counting)) return true;
  if (!shape.is_particular && !shape.doubles_up) return false;
  DeadEnds dead_ends{.level = common_level(nodes, shape)};
  for (std::vector<Spot> placed;; placed.clear()) {
    const auto finds_enough = [&](int group) {
      return enough_one_by_one(nodes, shape, group, offers[group], counting, dead_ends, placed);
    };
    if (std::ranges::all_of(shape.choosiest_first, finds_enough)) return true;
    if (!dead_ends.add(placed)) return false;
  }
}

}  // namespace muster::sched
