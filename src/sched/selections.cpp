// The part of NodeIndex that knows which nodes pass which filters.
#include <algorithm>

#include "sched/node_index.h"

namespace muster::sched {
namespace {

constexpr std::size_t kSelectionsKept = 64;  // Even if no job uses them.

// Apart from its bonds.
bool passes(const NodeSlot& node, const NodeFilter& filter) {
  return node.record && node.has_labels(filter.labels) &&
         !std::ranges::binary_search(filter.except, node.name) &&
         (!filter.only || std::ranges::binary_search(*filter.only, node.name)) &&
         matches_each(filter.selectors, node.record->labels);
}

}  // namespace

std::shared_ptr<const Selection> NodeIndex::select(const NodeFilter& filter) {
  if (filter.empty()) return nullptr;
  if (const auto known = selections_.find(filter); known != selections_.end()) return known->second;
  if (selections_.size() >= kSelectionsKept)
    std::erase_if(selections_, [](const auto& entry) { return entry.second.use_count() == 1; });
  auto selection = std::make_shared<Selection>(std::vector<bool>(slots_.size()));
  for (const Bond& bond : filter.bonds) selection->counts.push_back(count_for(bond));
  fill(filter, *selection, nullptr);
  return selections_[filter] = std::move(selection);
}

void NodeIndex::fill(const NodeFilter& filter, Selection& selection, std::vector<NodeSlot*>* gained) {
  std::vector<Verdict> verdicts;
  for (const Bond& bond : filter.bonds) {
    Verdict& verdict = verdicts.emplace_back(bond, *selection.counts[verdicts.size()]);
    for (const NodeSlot& node : slots_) {
      if (node.record) verdict.consider(node.number, node.record->labels, node.record->taints);
    }
  }
  selection.changes_seen = changes_to(selection);
  selection.members.clear();
  for (NodeSlot& node : slots_) {
    const auto allows = [&](Verdict& verdict) { return verdict.allows(node.record->labels); };
    const bool belongs = passes(node, filter) && std::ranges::all_of(verdicts, allows);
    if (belongs && !selection.has[node.number] && gained != nullptr) gained->push_back(&node);
    if (belongs) selection.members.push_back(node.number);
    selection.has[node.number] = belongs;
  }
}

void NodeIndex::reselect(const NodeSlot& node) {
  ++changes_to_nodes_;
  for (const auto& [filter, selection] : selections_) {
    selection->has.resize(slots_.size());
    // One node can change what a bond allows on all others. That waits, since many may be changing.
    have_pods_moved_ |= !filter.bonds.empty();
    const bool belongs = passes(node, filter) && (filter.bonds.empty() || selection->has[node.number]);
    if (selection->has[node.number] == belongs) continue;
    selection->has[node.number] = belongs;
    const auto place = std::ranges::lower_bound(selection->members, node.number);
    belongs ? selection->members.insert(place, node.number) : selection->members.erase(place);
  }
}

void NodeIndex::follow_pods(std::vector<NodeSlot*>& gained) {
  if (!std::exchange(have_pods_moved_, false)) return;
  std::erase_if(selections_, [](const auto& entry) {
    return !entry.first.bonds.empty() && entry.second.use_count() == 1;
  });
  census_.drop_unused();
  for (const auto& [filter, selection] : selections_) {
    if (!filter.bonds.empty() && selection->changes_seen != changes_to(*selection))
      fill(filter, *selection, &gained);
  }
}

std::uint64_t NodeIndex::changes_to(const Selection& selection) const {
  std::uint64_t changes = changes_to_nodes_;
  for (const Census::CountPtr& count : selection.counts) changes += count->changes;
  return changes;
}

Census::CountPtr NodeIndex::count_for(const Bond& bond) {
  if (bond.is_anothers) return census_.holding(bond.tie);
  const auto [count, is_new] = census_.matching(bond.tie.pods);
  for (const NodeSlot& node : slots_) {
    if (!is_new || !node.record) continue;
    for (const Occupant& occupant : node.occupants) {
      const Labels* labels = occupant.resident.labels;
      if (labels != nullptr && matches(bond.tie.pods, *labels)) count->add(node.number, +1);
    }
    for (const Outsider& pod : node.record->outsiders) {
      if (matches(bond.tie.pods, pod.labels)) count->add(node.number, +1);
    }
  }
  return count;
}

void NodeIndex::count_outsiders(const NodeSlot& node, int times) {
  for (const Outsider& pod : node.record->outsiders)
    have_pods_moved_ |= census_.add(node.number, {.labels = &pod.labels, .ties = &pod.ties}, times);
}

}  // namespace muster::sched
