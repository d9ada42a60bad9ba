#include "sched/domain_search.h"

#include <algorithm>
#include <boost/unordered/unordered_flat_map.hpp>
#include <limits>
#include <ranges>

namespace muster::sched {
namespace {

constexpr double kImpossible = std::numeric_limits<double>::infinity();

// Up to so many nodes can be had beneath a domain at that cost.
struct Step {
  int nodes = 0;
  double cost = 0;

  friend auto operator<=>(const Step&, const Step&) = default;
};

// A knapsack over the part of the tree that has vacancies, all of which are at one level. A domain costs more
// than all of the levels beneath it can, so the cheapest choice is the one that the header promises.
class Search {
 public:
  Search(const Topology& topology, std::span<const Portion> vacancies, int wanted)
      : topology_(topology), wanted_(wanted) {
    branches_.push_back({.domain = Topology::kRoot});
    numbers_.emplace(Topology::kRoot, 0);
    for (const auto& [domain, nodes] : vacancies) {
      if (nodes == 0) continue;
      depth_ = topology[domain].level + 1;
      for (int at = branch_of(domain); at >= 0; at = branches_[at].parent) branches_[at].free += nodes;
    }
    prices_.assign(depth_, 1);
    for (int level = depth_ - 2; level >= 0; --level) prices_[level] = prices_[level + 1] * (wanted + 1);
  }

  [[nodiscard]] int free_in(int domain) const {
    const auto known = numbers_.find(domain);
    return known == numbers_.end() ? 0 : branches_[known->second].free;
  }

  // Those of that level, each with what it has.
  [[nodiscard]] std::vector<Portion> vacancies_at(int level) const {
    std::vector<Portion> found;
    for (const Branch& branch : branches_) {
      if (topology_[branch.domain].level == level)
        found.push_back({.domain = branch.domain, .nodes = branch.free});
    }
    return found;
  }

  [[nodiscard]] Arrangement nothing() const {
    return {.spanned = std::vector<int>(depth_), .slack = std::vector<int>(depth_)};
  }

  // Requires: the domain has that many. Counts only the domains beneath it.
  void take_from(int domain, int nodes, Arrangement& into) {
    take(branches_[numbers_.at(domain)], nodes, into);
  }

 private:
  struct Branch {
    int domain = 0;
    int parent = -1;
    int free = 0;
    std::vector<int> children;
    std::vector<Step> steps;  // With its own price. Worked out when they are first asked for.
  };
  using Shares = std::vector<std::pair<Branch*, int>>;

  int branch_of(int domain) {
    if (const auto known = numbers_.find(domain); known != numbers_.end()) return known->second;
    const int parent = branch_of(topology_[domain].parent);
    const auto number = static_cast<int>(branches_.size());
    branches_.push_back({.domain = domain, .parent = parent});
    branches_[parent].children.push_back(number);
    numbers_.emplace(domain, number);
    return number;
  }

  [[nodiscard]] int level_of(const Branch& branch) const { return topology_[branch.domain].level; }
  [[nodiscard]] bool has_leaves(const Branch& branch) const { return level_of(branch) == depth_ - 2; }

  // The fullest first. Of those that are alike, no more than could be needed for that many nodes.
  std::vector<Branch*> children_of(const Branch& branch, int nodes) {
    std::vector<Branch*> children;
    children.reserve(branch.children.size());
    for (const int child : branch.children) children.push_back(&branches_[child]);
    const bool are_leaves = has_leaves(branch);
    if (!are_leaves) std::ranges::for_each(children, [&](Branch* child) { steps_of(*child); });
    std::ranges::sort(children, {},
                      [](const Branch* child) { return std::tie(child->free, child->steps, child->domain); });
    if (are_leaves) return children;
    std::vector<Branch*> kept;
    for (int covered = 0; Branch * child : children) {
      if (kept.empty() || kept.back()->free != child->free || kept.back()->steps != child->steps) covered = 0;
      if (covered < nodes) kept.push_back(child);
      covered += child->free;
    }
    return kept;
  }

  // `least[n]` is the cost of at least n nodes. `chosen` gets the child's part in each that it improves.
  static void merge(const Branch& child, std::vector<double>& least, std::span<int> chosen) {
    for (auto nodes = static_cast<int>(least.size()) - 1; nodes > 0; --nodes) {
      for (const Step& step : child.steps) {
        const double cost = least[std::max(nodes - step.nodes, 0)] + step.cost;
        if (cost < least[nodes]) {
          least[nodes] = cost;
          if (!chosen.empty()) chosen[nodes] = std::min(step.nodes, nodes);
        }
        if (step.nodes >= nodes) break;
      }
    }
  }

  static std::vector<double> only_nothing(int most) {
    std::vector<double> least(most + 1, kImpossible);
    least[0] = 0;
    return least;
  }

  const std::vector<Step>& steps_of(Branch& branch) {
    if (!branch.steps.empty()) return branch.steps;
    const double own = prices_[level_of(branch)];
    const int most = std::min(branch.free, wanted_);
    if (has_leaves(branch)) {
      const std::vector<Branch*> leaves = children_of(branch, most);
      Step step{.cost = own};
      for (auto leaf = leaves.rbegin(); step.nodes < most; ++leaf) {
        step = {.nodes = std::min(step.nodes + (*leaf)->free, most), .cost = step.cost + prices_.back()};
        branch.steps.push_back(step);
      }
      return branch.steps;
    }
    std::vector<double> least = only_nothing(most);
    for (const Branch* child : children_of(branch, most)) merge(*child, least, {});
    for (int nodes = 1; nodes <= most; ++nodes) {
      if (nodes == most || least[nodes] < least[nodes + 1])
        branch.steps.push_back({.nodes = nodes, .cost = least[nodes] + own});
    }
    return branch.steps;
  }

  // The largest, until one can hold the rest; and then the fullest that can.
  Shares over_leaves(const Branch& branch, int nodes) {
    std::vector<Branch*> leaves = children_of(branch, nodes);
    Shares shares;
    for (; leaves.back()->free < nodes; leaves.pop_back()) {
      shares.emplace_back(leaves.back(), leaves.back()->free);
      nodes -= leaves.back()->free;
    }
    shares.emplace_back(*std::ranges::lower_bound(leaves, nodes, {}, &Branch::free), nodes);
    return shares;
  }

  // Requires: no child has them all.
  Shares over_branches(const Branch& branch, int nodes) {
    const std::vector<Branch*> children = children_of(branch, nodes);
    const auto width = static_cast<std::size_t>(nodes) + 1;
    std::vector<double> least = only_nothing(nodes);
    std::vector<int> chosen(children.size() * width);
    for (std::size_t at = 0; at < children.size(); ++at)
      merge(*children[at], least, std::span(chosen).subspan(at * width, width));
    Shares shares;
    for (std::size_t at = children.size(); nodes > 0 && at-- > 0;) {
      const int part = chosen[(at * width) + nodes];
      if (part > 0) shares.emplace_back(children[at], part);
      nodes -= part;
    }
    return shares;
  }

  // Of the children that have them all, the one in which they are tightest.
  Shares in_one_branch(const Branch& branch, int nodes) {
    Shares shares;
    Arrangement best;
    for (const int number : branch.children) {
      Branch& child = branches_[number];
      if (child.free < nodes) continue;
      Arrangement tried = nothing();
      enter(child, nodes, tried);
      if (!shares.empty() && !tried.is_tighter_than(best)) continue;
      shares = {{&child, nodes}};
      best = std::move(tried);
    }
    return shares;
  }

  void enter(Branch& branch, int nodes, Arrangement& into) {
    ++into.spanned[level_of(branch)];
    into.slack[depth_ - 1 - level_of(branch)] += branch.free - nodes;
    take(branch, nodes, into);
  }

  void take(Branch& branch, int nodes, Arrangement& into) {
    if (branch.children.empty()) {
      into.portions.push_back({.domain = branch.domain, .nodes = nodes});
      return;
    }
    // Remembered, since each level above tries its children before it settles on one.
    const auto key = std::pair(branch.domain, nodes);
    if (!shares_.contains(key)) {
      Shares shares = has_leaves(branch) ? over_leaves(branch, nodes) : in_one_branch(branch, nodes);
      shares_.emplace(key, shares.empty() ? over_branches(branch, nodes) : std::move(shares));
    }
    for (const auto& [child, part] : Shares(shares_.at(key))) enter(*child, part, into);
  }

  const Topology& topology_;
  int wanted_;
  int depth_ = 0;
  std::vector<double> prices_;
  std::vector<Branch> branches_;
  boost::unordered_flat_map<int, int> numbers_;
  boost::unordered_flat_map<std::pair<int, int>, Shares> shares_;
};

}  // namespace

std::optional<Arrangement> tightest_arrangement(const Topology& topology, std::span<const Portion> vacancies,
                                                int wanted, std::optional<Segments> segments) {
  Search search(topology, vacancies, wanted);
  if (search.free_in(Topology::kRoot) < wanted) return std::nullopt;
  Arrangement arrangement = search.nothing();
  if (!segments || segments->size == wanted) {
    search.take_from(Topology::kRoot, wanted, arrangement);
    return segments && arrangement.spanned[segments->level] > 1 ? std::nullopt : std::optional(arrangement);
  }

  // First whole segments, over the tree cut off at their level; and then their nodes, inside each domain.
  std::vector<Portion> slots = search.vacancies_at(segments->level);
  for (Portion& slot : slots) slot.nodes /= segments->size;
  const std::optional<Arrangement> coarse = tightest_arrangement(topology, slots, wanted / segments->size);
  if (!coarse) return std::nullopt;
  std::ranges::copy(coarse->spanned, arrangement.spanned.begin());
  std::ranges::copy(coarse->slack | std::views::reverse, arrangement.slack.rbegin());
  for (const auto& [domain, count] : coarse->portions)
    search.take_from(domain, count * segments->size, arrangement);
  return arrangement;
}

}  // namespace muster::sched
