#include "sched/gathering.h"

namespace muster::sched {

bool Gathering::add(const NodeSlot& node, const Offer& offer) {
  const int arrival = count_++;
  auto pile = std::ranges::find(piles_, offer.model, &Pile::model);
  if (pile == piles_.end()) pile = piles_.insert(pile, {.model = offer.model});
  ++pile->seen;
  if (rules_.spread && !spread_over_.emplace(offer.model, node.place[*rules_.spread]).second)
    return first_whole_ >= 0;

  if (rules_.within) {
    std::vector<int>& segment = unfinished_[{offer.model, node.place[*rules_.within]}];
    segment.push_back(arrival);
    if (std::ssize(segment) == rules_.segment) {
      pile->segments.insert(pile->segments.end(), segment.begin(), segment.end());
      segment.clear();
    }
  } else {
    pile->segments.push_back(arrival);
  }
  if (first_whole_ < 0 && std::ssize(pile->segments) >= rules_.nodes)
    first_whole_ = static_cast<int>(pile - piles_.begin());
  return first_whole_ >= 0;
}

int Gathering::most_usable() const {
  std::size_t most = 0;
  for (const Pile& pile : piles_) most = std::max(most, pile.segments.size());
  // Of a gang that is one segment, a part counts too.
  if (rules_.segment == rules_.nodes) {
    for (const auto& [key, part] : unfinished_) most = std::max(most, part.size());
  }
  return static_cast<int>(most);
}

int Gathering::most_seen() const {
  return piles_.empty() ? 0 : std::ranges::max_element(piles_, {}, &Pile::seen)->seen;
}

void add_neighbours(NodeIndex& index, const GangRules& rules, std::size_t most,
                    std::vector<NodeSlot*>& nodes) {
  if (!rules.within) return;
  boost::unordered_flat_set<int> seen;
  const std::size_t given = nodes.size();
  for (std::size_t at = 0; at < given && nodes.size() < given + most; ++at) {
    const int domain = nodes[at]->place[*rules.within];
    if (!seen.insert(domain).second) continue;
    for (const int number : index.topology()[domain].nodes) nodes.push_back(&index[number]);
  }
}

}  // namespace muster::sched
