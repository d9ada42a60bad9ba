#include "sim/virtual_providers.h"

#include <algorithm>

namespace muster::sim {

using Phase = Machine::Phase;

bool VirtualProviders::serve(control::Cluster& cluster, std::span<const NodePtr> nodes, Instant now) {
  bool has_told = false;
  for (const NodePtr& changed : nodes) {
    const NodePtr node = changed->machine ? cluster.find_node(changed->name) : nullptr;
    if (!node || !node->machine) continue;
    const Machine& machine = *node->machine;
    if (machine.phase == Phase::kStopping) {
      cluster.machine_gone(node->name, now);
      has_told = true;
    } else if (machine.phase == Phase::kStarting && !machine.created) {
      create(cluster, *node, now);
      has_told = true;
    } else if (machine.phase == Phase::kStarting && node->presence == Presence::kDown) {
      const Instant ready = machine.ordered + cluster.policy().pool_of(node->name)->boot_time;
      calendar_.emplace(std::max(ready, now), Happening::kJoin, node->name, machine.id);
    } else if (machine.reclaim_at) {
      calendar_.emplace(std::max(*machine.reclaim_at, now), Happening::kReclaim, node->name, machine.id);
    }
  }
  return has_told;
}

void VirtualProviders::create(control::Cluster& cluster, const Node& node, Instant now) {
  const Pool& pool = *cluster.policy().pool_of(node.name);
  const auto counts = [&](const std::string& name) {
    const Machine machine = *cluster.find_node(name)->machine;
    return (machine.created && !machine.reclaim_at && machine.phase != Phase::kStopping) ||
           (machine.phase == Phase::kStarting && machine.batch == node.machine->batch);
  };
  if (const auto most = capacity_.find(pool.name);
      most != capacity_.end() &&
      std::ranges::count_if(cluster.policy().nodes_of(pool), counts) > most->second) {
    ++refusals_;
    cluster.provider_failed(pool.name, std::span(&node.name, 1), "it has no capacity", now);
    return;
  }
  refusals_ = 0;
  cluster.machine_created(node.name, now);
}

std::optional<Instant> VirtualProviders::next_event() const {
  return calendar_.empty() ? std::nullopt : std::optional(std::get<Instant>(*calendar_.begin()));
}

std::optional<std::string> VirtualProviders::advance_to(control::Cluster& cluster, Instant now) {
  while (next_event().value_or(Instant::max()) <= now) {
    const auto [at, happening, name, id] = calendar_.extract(calendar_.begin()).value();
    const NodePtr node = cluster.find_node(name);
    if (node->machine->id != id) continue;
    if (happening == Happening::kReclaim && node->is_in(Phase::kUp)) return name;
    if (!node->is_in(Phase::kStarting) || node->presence != Presence::kDown) continue;
    NodeReport report = node->report;
    report.agent_id = id;
    cluster.node_connected(name, std::move(report), {}, now);
  }
  return std::nullopt;
}

}  // namespace muster::sim
