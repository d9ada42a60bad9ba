#include "sched/census.h"

#include <algorithm>
#include <ranges>

namespace muster::sched {

void Census::Count::add(int node, int times) {
  ++changes;
  const auto left = on_node[node] += times;
  if (left == 0) on_node.erase(node);
}

bool Census::add(int node, const Resident& pod, int times) {
  if (pod.labels == nullptr) return false;
  bool has_changed = false;
  for (const auto& [selector, count] : matching_) {
    if (!matches(selector, *pod.labels)) continue;
    count->add(node, times);
    has_changed = true;
  }
  for (const Tie& tie : *pod.ties) {
    if (tie.kind != Tie::Kind::kApart) continue;
    holding(tie)->add(node, times);
    has_changed = true;
  }
  return has_changed;
}

std::pair<Census::CountPtr, bool> Census::matching(const Selector& selector) {
  const auto [entry, added] = matching_.try_emplace(selector);
  if (added) entry->second = std::make_shared<Count>();
  return {entry->second, added};
}

Census::CountPtr Census::holding(const Tie& tie) {
  const auto [entry, added] = holding_.try_emplace(tie);
  if (added) entry->second = std::make_shared<Count>();
  if (added) new_ties_.push_back(tie);
  return entry->second;
}

void Census::drop_unused() {
  std::erase_if(matching_, [](const auto& entry) { return entry.second.use_count() == 1; });
  std::erase_if(holding_, [](const auto& entry) {
    return entry.second.use_count() == 1 && entry.second->on_node.empty();
  });
}

std::vector<Bond> Census::shunning(std::span<const Pod> pods) const {
  std::vector<Bond> bonds;
  for (const Tie& tie : holding_ | std::views::keys) {
    if (is_about_any(tie, pods)) bonds.push_back({.tie = tie, .is_anothers = true});
  }
  return bonds;
}

bool is_about_any(const Tie& tie, std::span<const Pod> pods) {
  return std::ranges::any_of(pods, [&](const Pod& pod) { return matches(tie.pods, pod.labels); });
}

void Verdict::consider(int number, const Labels& labels, std::span<const std::string> taints) {
  const Tie& tie = bond_.tie;
  const auto here = count_.on_node.find(number);
  const bool is_even = tie.kind == Tie::Kind::kEven;
  if (here == count_.on_node.end() && !is_even) return;
  const auto domain = labels.find(tie.key);
  if (domain == labels.end() || !matches_each(tie.among, labels) ||
      (tie.tolerated && !tolerates(*tie.tolerated, taints)))
    return;
  in_domain_[domain->second] += here == count_.on_node.end() ? 0 : here->second;
}

bool Verdict::allows(const Labels& labels) {
  const Tie& tie = bond_.tie;
  const auto domain = labels.find(tie.key);
  if (domain == labels.end()) return tie.kind == Tie::Kind::kApart;
  const auto counted = in_domain_.find(domain->second);
  const int there = counted == in_domain_.end() ? 0 : counted->second;
  if (tie.kind == Tie::Kind::kApart) return there == 0;
  if (tie.kind == Tie::Kind::kNear) return there > 0 || (in_domain_.empty() && bond_.matches_itself);
  if (!fewest_)
    fewest_ = std::ssize(in_domain_) < std::max(tie.min_domains, 1)
                  ? 0
                  : std::ranges::min(in_domain_ | std::views::values);
  return there + (bond_.matches_itself ? 1 : 0) - *fewest_ <= tie.max_skew;
}

}  // namespace muster::sched
