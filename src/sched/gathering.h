#pragma once

#include <algorithm>
#include <boost/unordered/unordered_flat_map.hpp>
#include <boost/unordered/unordered_flat_set.hpp>
#include <span>
#include <vector>

#include "sched/jobs.h"

// Which sets of nodes would make a gang: of one model, in whole segments, and spread if it is to be.
// Starting, reserving and evicting all ask here, so they agree.
namespace muster::sched {

// Takes nodes one at a time, and knows them by the order in which they came. Each costs O(1).
class Gathering {
 public:
  explicit Gathering(const GangRules& rules) : rules_(rules) {}

  // Returns whether there is a whole gang now.
  bool add(const NodeSlot& node, const Offer& offer);

  // The first that was whole. Requires: there is one.
  [[nodiscard]] std::span<const int> gang() const {
    return std::span(piles_[first_whole_].segments).first(rules_.nodes);
  }
  // Of one model, the most nodes that are in whole segments, and the most that there are at all.
  [[nodiscard]] int most_usable() const;
  [[nodiscard]] int most_seen() const;

  struct Pile {
    int model = 0;
    int seen = 0;
    std::vector<int> segments;  // One after the other, as they became whole.
  };
  [[nodiscard]] const std::vector<Pile>& piles() const { return piles_; }

 private:
  const GangRules& rules_;
  int count_ = 0;
  int first_whole_ = -1;
  std::vector<Pile> piles_;
  // Both by model and domain.
  boost::unordered_flat_map<std::pair<int, int>, std::vector<int>> unfinished_;
  boost::unordered_flat_set<std::pair<int, int>> spread_over_;
};

// The gang whose costs add up to the least, or nothing if there is none.
template <class Cost>
[[nodiscard]] std::vector<Spot> cheapest_gang(const GangRules& rules,
                                              std::vector<std::pair<Cost, Spot>> options) {
  std::ranges::sort(options, {},
                    [](const auto& option) { return std::tie(option.first, option.second.node->number); });
  Gathering gathering(rules);
  for (const auto& [cost, spot] : options) gathering.add(*spot.node, *spot.offer);

  std::vector<Spot> best;
  Cost least{};
  for (const Gathering::Pile& pile : gathering.piles()) {
    if (std::ssize(pile.segments) < rules.nodes) continue;
    std::vector<std::pair<Cost, int>> segments;  // Each with where it begins.
    for (int at = 0; at < std::ssize(pile.segments); ++at) {
      if (at % rules.segment == 0) segments.emplace_back(Cost{}, at);
      segments.back().first = segments.back().first + options[pile.segments[at]].first;
    }
    if (rules.segment > 1) std::ranges::sort(segments);
    segments.resize(rules.nodes / rules.segment);
    Cost total{};
    for (const auto& [cost, begin] : segments) total = total + cost;
    if (!best.empty() && total >= least) continue;
    least = total;
    best.clear();
    for (const auto& [cost, begin] : segments) {
      for (int at = begin; at < begin + rules.segment; ++at)
        best.push_back(options[pile.segments[at]].second);
    }
  }
  return best;
}

// With all others of their domains, as far as `most` allows; unless the gang need be within none.
void add_neighbours(NodeIndex& index, const GangRules& rules, std::size_t most,
                    std::vector<NodeSlot*>& nodes);

}  // namespace muster::sched
