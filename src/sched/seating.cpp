#include "sched/seating.h"

namespace muster::sched {

Seating::Seating(const NodeIndex& nodes, const ShapeClass& shape, int group, std::span<const Spot> placed)
    : nodes_(nodes),
      shape_(shape),
      group_(group),
      seats_(shape.rules[group].stacks ? shape.rules[group].nodes : 1) {
  for (const Spot& spot : placed) taken_[spot.node] += spot.offer->demand;
  if (const std::optional<int> level = common_level(nodes, shape); level && !placed.empty())
    domain_ = {.level = *level, .number = placed.front().node->place[*level]};
}

std::optional<int> common_level(const NodeIndex& nodes, const ShapeClass& shape) {
  if (!shape.shape->in_one_domain) return std::nullopt;
  return nodes.topology().level_named(shape.shape->groups.front().placing.within);
}

}  // namespace muster::sched
