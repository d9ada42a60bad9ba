#include "sched/fit.h"

#include <algorithm>

#include "sched/gathering.h"

namespace muster::sched {
namespace {

using Used = boost::unordered_flat_set<const NodeSlot*>;

class GroupFinder {
 public:
  GroupFinder(int group, const Viewpoint& view, Fit& fit)
      : group_(group), rules_(view.job.shape->rules[group]), view_(view), fit_(fit), gathering_(rules_) {}

  void find(NodeIndex& nodes, const std::vector<const Offer*>& offers, Duration length) {
    Used used;
    for (const Spot& spot : fit_.spots) used.insert(spot.node);
    for (auto offer = offers.begin(); offer != offers.end() && !is_whole_; ++offer) {
      nodes.each_with_room(**offer, [&](NodeSlot& node) {
        if (used.contains(&node)) return Next::kNode;
        Spot spot{.node = &node, .group = group_, .offer = *offer};
        const Duration window =
            node.holds.empty() && spot.offer->pieces.empty() ? kForever : widen(spot, view_);
        window >= length ? add(spot) : static_cast<void>(held_.emplace_back(window, spot));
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

bool enough_one_by_one(NodeIndex& nodes, const GangRules& rules, const std::vector<const Offer*>& offers,
                       Counting counting, Used& used) {
  if (offers.empty()) return false;
  Gathering gathering(rules);
  std::vector<const NodeSlot*> seen;
  const auto completes = [&](const NodeSlot& node) {
    const KindIndex kind = counting == Counting::kAll ? node.sound_kind : node.kind;
    const auto offer = std::ranges::find(offers, kind, &Offer::kind);
    if (offer == offers.end() || !counts(node, counting) || used.contains(&node) ||
        !node.is_selected_for(**offer))
      return false;
    seen.push_back(&node);
    return gathering.add(node, **offer);
  };
  const Selection* selection = offers.front()->selection.get();
  if (selection != nullptr
          ? std::ranges::none_of(selection->members, [&](int number) { return completes(nodes[number]); })
          : std::ranges::none_of(nodes.slots(), completes))
    return false;
  for (const int member : gathering.gang()) used.insert(seen[member]);
  return true;
}

}  // namespace

Fit find_room(NodeIndex& nodes, const Offers& offers, const Viewpoint& view, Duration length) {
  Fit fit;
  for (const int group : view.job.shape->choosiest_first)
    GroupFinder(group, view, fit).find(nodes, offers[group], length);
  // A shorter job might have had its groups placed otherwise.
  if (!fit.whole() && offers.size() > 1 && fit.a_held_node != nullptr) fit.longest = length - 1ms;
  return fit;
}

bool enough_nodes(NodeIndex& nodes, const ShapeClass& shape, const Offers& offers, Counting counting) {
  if (!shape.is_particular) return enough_of_kinds(nodes, shape, offers, counting);
  Used used;
  return std::ranges::all_of(shape.choosiest_first, [&](int group) {
    return enough_one_by_one(nodes, shape.rules[group], offers[group], counting, used);
  });
}

}  // namespace muster::sched
