#include "sched/spreading.h"

#include <map>

#include "sched/variant.h"

namespace muster::sched {

std::optional<std::vector<Spot>> room_away_from_siblings(Board& board, const Viewpoint& view) {
  constexpr int kTries = 6;
  const PartOf& part_of = view.job.spec->part_of;
  const auto siblings = board.replicas.find({part_of.service, part_of.revision});
  if (siblings == board.replicas.end()) return std::nullopt;

  std::map<int, int> in_domain;
  std::map<int, int> on_node;
  for (const JobId id : siblings->second) {
    const Running& sibling = board.running.at(id);
    for (const NodeSlot* node : sibling.stopping ? std::span<NodeSlot* const>() : sibling.nodes) {
      for (const int domain : node->place) ++in_domain[domain];
      ++on_node[node->number];
    }
  }

  std::map<std::vector<int>, std::vector<std::string>> by_crowding;
  for (const Offer& offer : view.job.shape->storage) {
    board.nodes.each_with_room(offer, [&](const NodeSlot& node) {
      std::vector<int> crowding;
      for (const int domain : node.place) crowding.push_back(in_domain[domain]);
      crowding.push_back(on_node[node.number]);
      by_crowding[crowding].push_back(node.name);
      return Next::kNode;
    });
  }

  std::vector<std::string> open;
  for (int tries = 0; const auto& [crowding, nodes] : by_crowding) {
    open.insert(open.end(), nodes.begin(), nodes.end());
    if (std::optional<std::vector<Spot>> spots = room_among(board, view, open)) return spots;
    if (++tries == kTries) break;
  }
  return std::nullopt;
}

}  // namespace muster::sched
