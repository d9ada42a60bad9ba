#include "sched/placement.h"

#include <algorithm>

namespace muster::sched {
namespace {

void place_group(NodeIndex& nodes, int group, const std::vector<const Offer*>& offers, const Viewpoint& view,
                 Duration length, Fit& fit) {
  const auto wanted = static_cast<std::size_t>(view.job.shape->shape->groups[group].nodes);
  std::set<const NodeSlot*> used;
  for (const Spot& spot : fit.spots) used.insert(spot.node);

  std::vector<Spot> found;
  std::vector<Duration> too_short;
  for (const Offer* offer : offers) {
    nodes.each_with_room(offer->kind, offer->demand, [&, enough = found.size() + wanted](NodeSlot& node) {
      if (used.contains(&node)) return true;
      const Duration window = node.holds.empty() ? kForever : window_on(node, offer->demand, view);
      if (window >= length) {
        found.push_back({.node = &node, .group = group, .offer = offer});
      } else {
        too_short.push_back(window);
        if (fit.a_held_node == nullptr) fit.a_held_node = &node;
      }
      return found.size() < enough;
    });
  }

  if (found.size() > wanted) {
    std::ranges::partial_sort(
        found, found.begin() + static_cast<std::ptrdiff_t>(wanted), {}, [&](const Spot& spot) {
          const bool has_gpus = nodes.stocks()[spot.node->kind].kind.capacity.basic().gpus > Gpus{0};
          return std::tuple(has_gpus, spot.node->free.basic() - spot.offer->demand.basic(),
                            spot.node->number);
        });
    found.resize(wanted);
  }
  fit.spots.insert(fit.spots.end(), found.begin(), found.end());

  const std::size_t missing = wanted - found.size();
  if (missing == 0) return;
  fit.missing += static_cast<int>(missing);
  fit.held_back += static_cast<int>(std::min(missing, too_short.size()));
  std::ranges::sort(too_short, std::greater{});
  fit.longest = std::min(fit.longest, missing <= too_short.size() ? too_short[missing - 1] : 0s);
}

}  // namespace

Fit best_fit(NodeIndex& nodes, const Offers& offers, const Viewpoint& view, Duration length) {
  Fit fit;
  for (const int group : view.job.shape->choosiest_first)
    place_group(nodes, group, offers[group], view, length, fit);
  // A shorter job might have had its groups placed otherwise.
  if (!fit.whole() && offers.size() > 1 && fit.a_held_node != nullptr) fit.longest = length - 1ms;
  return fit;
}

std::vector<Task> tasks_at(std::vector<Spot> spots) {
  std::ranges::sort(spots, [](const Spot& a, const Spot& b) {
    return a.group != b.group ? a.group < b.group : NameOrder{}(a.node->name, b.node->name);
  });
  std::vector<Task> tasks;
  tasks.reserve(spots.size());
  for (const auto& [node, group, offer] : spots) {
    const Resources demand = offer->demand.basic();
    tasks.push_back({.node = node->name,
                     .group = group,
                     .gpus = (node->usable - node->held_gpus).lowest(demand.gpus),
                     .cpus = demand.cpus,
                     .memory = demand.memory});
  }
  return tasks;
}

}  // namespace muster::sched
