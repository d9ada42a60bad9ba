#include "sched/best_fit.h"

#include <algorithm>
#include <numeric>
#include <tuple>

namespace muster::sched {
namespace {

struct Search {
  const Supply& supply;
  const Shape& shape;
  Horizon horizon;
  std::optional<JobId> in_turn;
  Fit fit;

  // Nodes of this class that the job's other groups have left.
  [[nodiscard]] int unpicked(KindIndex kind, const Resources& free, int count) const {
    for (const Pick& pick : fit.picks) {
      if (pick.kind == kind && pick.free == free) count -= pick.count;
    }
    return count;
  }

  // Adds the tightest classes of one kind, until they alone would hold the group.
  void gather(int group, KindIndex kind, std::vector<Pick>& candidates) const {
    const KindSupply& stock = supply[kind];
    if (in_turn && stock.first_in_line.value_or(*in_turn) < *in_turn) return;
    const auto demand = demand_on(stock.kind, shape.groups[group], shape.user);
    if (!demand) return;

    int wanted = shape.groups[group].nodes;
    const auto offer = [&](const Resources& free, int nodes) {
      const int count = unpicked(kind, free, nodes);
      if (count <= 0) return;
      candidates.push_back({.group = group, .kind = kind, .free = free, .demand = *demand, .count = count});
      wanted -= count;
    };
    if (horizon != Horizon::kNow) {
      offer(stock.kind.capacity, horizon == Horizon::kEver ? stock.total : stock.available);
      return;
    }
    for (auto it = stock.by_free.lower_bound(*demand); it != stock.by_free.end() && wanted > 0; ++it) {
      if (it->first.covers(*demand)) offer(it->first, it->second);
    }
  }

  void place(int group) {
    std::vector<Pick> candidates;
    for (KindIndex kind = 0; kind < supply.size(); ++kind) gather(group, kind, candidates);
    std::ranges::sort(candidates, {}, [&](const Pick& pick) {
      const NodeKind& kind = supply[pick.kind].kind;
      return std::tuple<bool, Resources, const NodeKind&>(kind.capacity.gpus > Gpus{0},
                                                          pick.free - pick.demand, kind);
    });
    int wanted = shape.groups[group].nodes;
    for (Pick& pick : candidates) {
      if (wanted == 0) break;
      pick.count = std::min(pick.count, wanted);
      wanted -= pick.count;
      fit.picks.push_back(pick);
    }
    fit.missing += wanted;
  }
};

}  // namespace

Fit best_fit(const Supply& supply, const Shape& shape, Horizon horizon, std::optional<JobId> in_turn) {
  // The choosiest group goes first, lest a modest one take the only nodes that would suit it.
  std::vector<int> order(shape.groups.size());
  for (int index = 0; int& group : order) group = index++;
  std::ranges::sort(order, std::greater{}, [&](int index) {
    const GroupShape& group = shape.groups[index];
    return std::tuple(!group.gpu_type.empty(), group.gpus_per_node, group.cpus, group.memory, -index);
  });
  Search search{.supply = supply, .shape = shape, .horizon = horizon, .in_turn = in_turn};
  for (const int group : order) search.place(group);
  return std::move(search.fit);
}

}  // namespace muster::sched
