#include "sched/node_kind.h"

#include <algorithm>
#include <map>

namespace muster::sched {
namespace {

// Each card that is in no group gets its own. Nothing, if the groups then tell no cards apart.
std::vector<GpuSet> partition_of(GpuSet cards, std::vector<GpuSet> groups) {
  GpuSet rest = cards;
  for (GpuSet& group : groups) {
    group = group & rest;
    rest = rest - group;
  }
  std::erase(groups, GpuSet{});
  for (const int card : rest.indices()) groups.push_back(GpuSet::only(card));
  if (groups.size() == 1 || std::ssize(groups) == cards.size().count) groups.clear();
  return groups;
}

// Whole groups, the largest first, until one can hold the rest. `within` chooses that rest.
template <class Within>
GpuSet from_fewest(const std::vector<GpuSet>& groups, GpuSet free, Gpus count, Within within) {
  if (groups.empty()) return within(free, count);
  GpuSet chosen;
  while (true) {
    const Gpus rest = count - chosen.size();
    const GpuSet best = std::ranges::min(groups, {}, [&](GpuSet group) {
      const Gpus has = ((group & free) - chosen).size();
      return has >= rest ? std::pair(false, has.count) : std::pair(true, -has.count);
    });
    const GpuSet offered = (best & free) - chosen;
    if (offered.size() >= rest) return chosen + within(offered, rest);
    chosen = chosen + offered;
  }
}

}  // namespace

NodeKind kind_of(const Node& node, const Amounts& capacity, std::uint64_t sets, GpuSet without) {
  const Hardware& hardware = node.hardware;
  NodeKind kind{.capacity = capacity,
                .gpu_type = hardware.gpu_type,
                .gpu_memory = hardware.gpu_memory,
                .usable = hardware.usable_gpus() - without,
                .working = hardware.working_gpus() - without,
                .ailing = (hardware.working_gpus() & without).size(),
                .taints = node.taints,
                .only_user = node.report.only_user,
                .sets = sets,
                .runs_pods = hardware.runs_pods};
  kind.capacity.of[0] = kind.usable.size().count;
  for (const std::vector<int>& island : hardware.gpu_links) {
    kind.islands.emplace_back();
    for (const int card : island) {
      if (card >= 0 && card < GpuSet::kCapacity) kind.islands.back().insert(card);
    }
  }
  std::map<int, GpuSet> by_numa;
  for (const int card : kind.working.indices()) {
    if (card < std::ssize(hardware.cards)) by_numa[hardware.cards[card].numa_node.value_or(-1)].insert(card);
    for (const MigInstance& instance : hardware.instances_on(card)) {
      if (instance.start < 0 || instance.slices < 1 || instance.start + instance.slices > kMigSlices)
        continue;
      kind.instances.push_back(
          {.profile = instance.profile,
           .piece = {.share = instance.share(), .card = card, .slices = instance.mask()}});
    }
  }
  for (const auto& [numa, cards] : by_numa) kind.sockets.push_back(cards);
  kind.islands = partition_of(kind.usable, std::move(kind.islands));
  kind.sockets = partition_of(kind.usable, std::move(kind.sockets));
  return kind;
}

GpuSet closest_cards(const NodeKind& kind, GpuSet free, Gpus count) {
  invariant(free.size() >= count, "there are enough cards to choose from");
  return from_fewest(kind.islands, free, count, [&](GpuSet island, Gpus rest) {
    return from_fewest(kind.sockets, island, rest,
                       [](GpuSet socket, Gpus last) { return socket.lowest(last); });
  });
}

int islands_under(const NodeKind& kind, GpuSet cards) {
  const auto touched =
      std::ranges::count_if(kind.islands, [&](GpuSet island) { return island.overlaps(cards); });
  return std::max(static_cast<int>(touched), 1);
}

}  // namespace muster::sched
