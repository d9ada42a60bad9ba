#include "sched/node_index.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "model/error.h"

namespace muster::sched {

void NodeIndex::set(const std::string& name, const NodeKind& kind, GpuSet usable,
                    std::optional<Absence> absence) {
  const auto [it, added] = nodes_.try_emplace(name);
  Entry& entry = it->second;
  if (!added) unfile(name, entry);
  entry.kind = index_of(kind);
  entry.usable = usable;
  entry.absence = std::move(absence);
  file(name, entry);
}

void NodeIndex::remove(const std::string& name) {
  const Entry& entry = nodes_.at(name);
  invariant(entry.held == Resources{}, "a node is empty when it is removed");
  unfile(name, entry);
  nodes_.erase(name);
}

std::vector<Task> NodeIndex::resolve(std::span<const Pick> picks) const {
  std::vector<Task> tasks;
  std::map<std::pair<KindIndex, Resources>, int> taken;  // Two groups may draw on one class.
  for (const Pick& pick : picks) {
    int& skip = taken[{pick.kind, pick.free}];
    auto name = std::next(members_[pick.kind].by_free.at(pick.free).begin(), skip);
    skip += pick.count;
    for (int i = 0; i < pick.count; ++i, ++name) {
      const Entry& entry = nodes_.at(*name);
      tasks.push_back({.node = *name,
                       .group = pick.group,
                       .gpus = (entry.usable - entry.held_gpus).lowest(pick.demand.gpus),
                       .cpus = pick.demand.cpus,
                       .memory = pick.demand.memory});
    }
  }
  std::ranges::sort(tasks, [](const Task& a, const Task& b) {
    return a.group != b.group ? a.group < b.group : NameOrder{}(a.node, b.node);
  });
  return tasks;
}

KindIndex NodeIndex::hold(const Task& task) {
  Entry& entry = nodes_.at(task.node);
  invariant(!entry.held_gpus.overlaps(task.gpus), "no GPU is given out twice");
  unfile(task.node, entry);
  entry.held_gpus = entry.held_gpus + task.gpus;
  entry.held = entry.held + task.resources();
  file(task.node, entry);
  return entry.kind;
}

KindIndex NodeIndex::release(const Task& task) {
  Entry& entry = nodes_.at(task.node);
  invariant(entry.held.covers(task.resources()), "only what is held is released");
  unfile(task.node, entry);
  entry.held_gpus = entry.held_gpus - task.gpus;
  entry.held = entry.held - task.resources();
  file(task.node, entry);
  return entry.kind;
}

Resources NodeIndex::held_on(const std::string& name) const { return nodes_.at(name).held; }

KindIndex NodeIndex::index_of(const NodeKind& kind) {
  const auto [it, added] = kinds_.try_emplace(kind, supply_.size());
  if (added) {
    supply_.push_back({.kind = kind});
    members_.emplace_back();
  }
  return it->second;
}

Resources NodeIndex::free_on(const Entry& entry) const {
  Resources free = supply_[entry.kind].kind.capacity - entry.held;
  free.gpus = (entry.usable - entry.held_gpus).size();  // A held GPU may have failed since.
  return free;
}

void NodeIndex::file(const std::string& name, const Entry& entry) {
  KindSupply& stock = supply_[entry.kind];
  Members& members = members_[entry.kind];
  ++stock.total;
  if (entry.absence) {
    members.absent.emplace(name, *entry.absence);
    name_one_absent(entry.kind);
    return;
  }
  const Resources free = free_on(entry);
  ++stock.available;
  ++stock.by_free[free];
  members.by_free[free].insert(name);
}

void NodeIndex::unfile(const std::string& name, const Entry& entry) {
  KindSupply& stock = supply_[entry.kind];
  Members& members = members_[entry.kind];
  --stock.total;
  if (entry.absence) {
    members.absent.erase(name);
    name_one_absent(entry.kind);
    return;
  }
  const Resources free = free_on(entry);
  --stock.available;
  if (--stock.by_free.at(free) > 0) {
    members.by_free.at(free).erase(name);
  } else {
    stock.by_free.erase(free);
    members.by_free.erase(free);
  }
}

void NodeIndex::name_one_absent(KindIndex kind) {
  const auto& absent = members_[kind].absent;
  supply_[kind].absent = absent.empty() ? std::nullopt : std::optional(absent.begin()->second);
}

}  // namespace muster::sched
