#include "sched/node_index.h"

#include <algorithm>

#include "model/error.h"

namespace muster::sched {

NodeSlot& NodeIndex::set(const std::string& name, const NodeKind& kind, GpuSet usable,
                         std::optional<Absence> absence) {
  NodeSlot*& node = by_name_[name];
  if (node == nullptr) {
    node = &slots_.emplace_back(name, static_cast<int>(slots_.size()));
  } else {
    unfile(*node);
    count(*node, -1);
  }
  const auto [known, added] = kinds_.try_emplace(kind, stocks_.size());
  if (added) stocks_.push_back({.kind = kind});
  node->kind = known->second;
  node->usable = usable;
  node->absence = std::move(absence);
  count(*node, +1);
  file(*node);
  return *node;
}

void NodeIndex::remove(const std::string& name) {
  NodeSlot& node = *by_name_.at(name);
  invariant(node.occupants.empty(), "a node is empty when it is removed");
  unfile(node);
  count(node, -1);
  node.absence = Absence{.node = name, .state = "removed"};
  by_name_.erase(name);
}

void NodeIndex::occupy(NodeSlot& node, const Occupant& occupant) {
  invariant(!node.held_gpus.overlaps(occupant.gpus), "no GPU is given out twice");
  unfile(node);
  node.held_gpus = node.held_gpus + occupant.gpus;
  node.held += occupant.amounts;
  node.occupants.push_back(occupant);
  file(node);
}

void NodeIndex::vacate(NodeSlot& node, const Running* job) {
  const auto occupant = std::ranges::find(node.occupants, job, &Occupant::job);
  invariant(occupant != node.occupants.end(), "only what is held is released");
  unfile(node);
  node.held_gpus = node.held_gpus - occupant->gpus;
  node.held -= occupant->amounts;
  node.occupants.erase(occupant);
  file(node);
}

void NodeIndex::set_end(NodeSlot& node, const Running* job, Instant end) {
  unfile(node);
  std::ranges::find(node.occupants, job, &Occupant::job)->end = end;
  file(node);
}

NodeSlot* NodeIndex::find(const std::string& name) const {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? nullptr : found->second;
}

void NodeIndex::count(const NodeSlot& node, int change) {
  Stock& stock = stocks_[node.kind];
  stock.total += change;
  change > 0 ? capacity_ += stock.kind.capacity : capacity_ -= stock.kind.capacity;
  if (node.is_expected()) stock.expected += change;
  if (!node.absence) {
    stock.available += change;
  } else if (change > 0) {
    stock.absent.emplace(node.number, *node.absence);
  } else {
    stock.absent.erase(node.number);
  }
}

void NodeIndex::file(NodeSlot& node) {
  Stock& stock = stocks_[node.kind];
  node.free = stock.kind.capacity;
  node.free -= node.held;
  node.free.of[0] = (node.usable - node.held_gpus).size().count;  // A held GPU may have failed since.
  node.first_end = kSomeDay;
  node.last_end = {};
  for (const Occupant& occupant : node.occupants) {
    node.first_end = std::min(node.first_end, occupant.end);
    node.last_end = std::max(node.last_end, occupant.end);
  }
  if (!node.is_expected()) return;
  if (!node.absence) stock.by_free.emplace(node.free.basic(), node.number);
  stock.by_last_end.emplace(node.last_end, node.held.basic(), node.number);
  if (node.first_end != kSomeDay) stock.by_first_end.emplace(node.first_end, node.number);
}

void NodeIndex::unfile(const NodeSlot& node) {
  if (!node.is_expected()) return;
  Stock& stock = stocks_[node.kind];
  stock.by_free.erase({node.free.basic(), node.number});
  stock.by_last_end.erase({node.last_end, node.held.basic(), node.number});
  if (node.first_end != kSomeDay) stock.by_first_end.erase({node.first_end, node.number});
}

}  // namespace muster::sched
