#include "sched/topology.h"

#include <algorithm>

namespace muster::sched {

Topology::Topology(std::vector<std::string> levels) : levels_(std::move(levels)), in_use_(!levels_.empty()) {
  if (!in_use_) levels_ = {kFabricLabel};
  largest_.resize(levels_.size(), 1);
}

Topology::Place Topology::place_of(const std::string& node, const Labels& labels) {
  Place place;
  for (const std::string& level : levels_) {
    const auto label = labels.find(level);
    const bool labelled = label != labels.end() && !label->second.empty();
    const int parent = place.empty() ? kRoot : place.back();
    const std::string& name = labelled ? label->second : node;
    const auto [known, added] = numbers_.try_emplace({parent, labelled, name}, domains_.size());
    if (added) {
      domains_.push_back(
          {.parent = parent, .level = static_cast<int>(place.size()), .name = name, .labelled = labelled});
    }
    place.push_back(known->second);
    in_use_ |= labelled;
  }
  return place;
}

void Topology::move(int node, const Place& from, const Place& to) {
  if (from == to) return;
  for (const int domain : from) std::erase(domains_[domain].nodes, node);
  for (const int number : to) {
    Domain& domain = domains_[number];
    domain.nodes.push_back(node);
    largest_[domain.level] = std::max(largest_[domain.level], static_cast<int>(domain.nodes.size()));
  }
}

const std::vector<std::string>& Topology::levels() const {
  static const std::vector<std::string> kNone;
  return in_use_ ? levels_ : kNone;
}

std::optional<int> Topology::level_named(const std::string& name) const {
  const auto found = std::ranges::find(levels_, name);
  return found == levels_.end() ? std::nullopt : std::optional<int>(found - levels_.begin());
}

}  // namespace muster::sched
