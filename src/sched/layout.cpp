#include "sched/layout.h"

#include <algorithm>
#include <boost/unordered/unordered_flat_map.hpp>
#include <boost/unordered/unordered_flat_set.hpp>

#include "sched/timeline.h"

namespace muster::sched {
namespace {

// The same cards as the rank before, if they are as good: then the two are on the same rails.
GpuSet cards_for(const Spot& spot, GpuSet before, GpuSet given) {
  const NodeKind& kind = *spot.node->traits;
  if (!spot.piece.empty()) return GpuSet::only(spot.piece.card);
  const Gpus count = spot.offer->demand.basic().gpus;
  GpuSet free = spot.node->room.blank() - given - cards_held_for_pieces(*spot.node);
  if (free.size() < count) free = spot.node->room.blank() - given;
  const GpuSet own = closest_cards(kind, free, count);
  const bool lines_up = before.size() == count && before - free == GpuSet{} &&
                        islands_under(kind, before) <= islands_under(kind, own);
  return lines_up ? before : own;
}

std::vector<Extent> extent_of(const Topology& topology, const std::vector<Spot>& spots, int nodes) {
  std::vector<Extent> extent;
  for (int level = 0; spots.size() > 1 && level < std::ssize(topology.levels()); ++level) {
    boost::unordered_flat_set<int> domains;
    for (const Spot& spot : spots) domains.insert(spot.node->place[level]);
    extent.push_back({.level = topology.levels()[level],
                      .domains = static_cast<int>(domains.size()),
                      .fewest = (nodes + topology.largest(level) - 1) / topology.largest(level)});
  }
  return extent;
}

}  // namespace

void lay_out(const Topology& topology, std::vector<Spot> spots, Start& start) {
  std::ranges::sort(spots, [&](const Spot& a, const Spot& b) {
    if (a.group != b.group) return a.group < b.group;
    const auto [ours, theirs] = std::ranges::mismatch(a.node->place, b.node->place);
    if (ours == a.node->place.end()) return NameOrder{}(a.node->name, b.node->name);
    const std::string& name = topology[*ours].name;
    return name == topology[*theirs].name ? *ours < *theirs : NameOrder{}(name, topology[*theirs].name);
  });
  start.tasks.reserve(spots.size());
  boost::unordered_flat_map<const NodeSlot*, GpuSet> given;  // Only where tasks may meet.
  for (GpuSet before; const Spot& spot : spots) {
    GpuSet alone;
    GpuSet& here = spot.sum == nullptr ? alone : given[spot.node];
    before = cards_for(spot, before, here);
    here = here + before;
    Task& task = start.tasks.emplace_back(spot.node->name, spot.group, before);
    task.cpus = spot.offer->demand.basic().cpus;
    task.memory = spot.offer->demand.basic().memory;
    if (!spot.piece.empty()) task.share = spot.piece.share;
    if (spot.piece.slices != 0) task.mig_start = std::countr_zero(spot.piece.slices);
  }
  start.extent = extent_of(topology, spots, static_cast<int>(given.empty() ? spots.size() : given.size()));
}

}  // namespace muster::sched
