#include "model/config_doubts.h"

#include <fmt/core.h>

#include <algorithm>
#include <deque>

#include "model/policy.h"
#include "model/text.h"

namespace muster {
namespace {

using Totals = std::map<std::string, Quantity>;

void add(Totals& totals, const std::string& resource, Quantity amount) {
  totals[resource] = {.count = totals[resource].count + amount.count, .is_size = amount.is_size};
}

void check_models(const std::vector<QueueConfig>& queues, const Totals& has,
                  std::vector<std::string>& doubts) {
  for (const QueueConfig& queue : queues) {
    for (const Quantities* quota : {&queue.guarantee, &queue.limit}) {
      for (const auto& [resource, amount] : *quota) {
        if (resource.starts_with("gpus.") && !has.contains(resource))
          doubts.push_back(
              fmt::format("queue '{}' names {}, but no node has that model", queue.name, resource));
      }
    }
    check_models(queue.queues, has, doubts);
  }
}

// A misspelt model would cost nothing, and so escape every budget.
void check_prices(const Prices& prices, const Totals& has, std::vector<std::string>& doubts) {
  for (const auto& [resource, price] : prices.hourly) {
    if (!has.contains(resource))
      doubts.push_back(fmt::format("{} has a price, but no node has that model", resource));
  }
  if (prices.hourly.empty() || prices.hourly.contains("gpus")) return;
  for (const auto& [resource, amount] : has) {
    if (resource.starts_with("gpus.") && amount.count > 0 && !prices.hourly.contains(resource))
      doubts.push_back(fmt::format("{} has no price, and so costs nothing", resource));
  }
}

// A queue that has no guarantee of its own passes on those beneath it.
Totals guaranteed_in(const std::vector<QueueConfig>& queues) {
  Totals sum;
  for (const QueueConfig& queue : queues) {
    Totals own = guaranteed_in(queue.queues);
    for (const auto& [resource, amount] : queue.guarantee) own[resource] = amount;
    for (const auto& [resource, amount] : own) add(sum, resource, amount);
  }
  return sum;
}

void check_levels(const Config& config, std::vector<std::string>& doubts) {
  for (const std::string& level : config.topology) {
    std::vector<std::string> lacking;
    for (const NodeEntry& entry : config.nodes) {
      if (entry.declared.labels.contains(level)) continue;
      std::ranges::copy_if(entry.names.names, std::back_inserter(lacking), [&](const std::string& name) {
        const auto imported = config.imported_labels.find(name);
        return imported == config.imported_labels.end() || !imported->second.contains(level);
      });
    }
    if (lacking.empty()) continue;
    doubts.push_back(fmt::format("without the label '{0}', each of these is a {0} of its own: {1}", level,
                                 listed(lacking)));
  }
}

}  // namespace

std::vector<std::string> doubts_about(const Config& config,
                                      const std::map<std::string, const Hardware*>& nodes) {
  if (nodes.empty()) return {};
  Totals has(config.resources.begin(), config.resources.end());
  for (const auto& [name, hardware] : nodes) {
    add(has, "cpus", {hardware->cpus.count});
    add(has, "memory", {hardware->memory.count, true});
    add(has, "gpus", {hardware->gpus.count * Quantity::kOne});
    add(has, "gpus." + hardware->gpu_type, {hardware->gpus.count * Quantity::kOne});
    for (const auto& [resource, amount] : hardware->resources) add(has, resource, amount);
  }

  std::vector<std::string> doubts;
  check_models(config.queues, has, doubts);
  check_prices(config.prices, has, doubts);
  for (const auto& [resource, amount] : guaranteed_in(config.queues)) {
    if (!has.contains(resource) || amount.count <= has.at(resource).count) continue;
    doubts.push_back(fmt::format("the queues are guaranteed {}, but the nodes have only {}",
                                 amount_of(resource, amount), to_text(has.at(resource))));
  }
  for (const NodeSet& set : config.node_sets) {
    const auto unknown =
        std::ranges::find_if(set.nodes.names, [&](const std::string& name) { return !nodes.contains(name); });
    if (unknown != set.nodes.names.end())
      doubts.push_back(fmt::format("node set '{}' names {}, but there is no such node", set.name, *unknown));
  }
  return doubts;
}

std::vector<std::string> doubts_about(const Config& config) {
  std::deque<Hardware> kinds;
  std::map<std::string, const Hardware*> nodes;
  const std::vector<NodeEntry> entries = all_node_entries(config);
  for (const NodeEntry& entry : entries) {
    if (!entry.declared.cpus || !entry.declared.memory) return {};
    kinds.push_back(as_declared({}, entry.declared));
    for (const std::string& name : entry.names.names) nodes.emplace(name, &kinds.back());
  }
  std::vector<std::string> doubts = doubts_about(config, nodes);
  check_levels(config, doubts);
  return doubts;
}

}  // namespace muster
