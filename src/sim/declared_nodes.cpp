#include "sim/declared_nodes.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "model/limits.h"
#include "model/text.h"

namespace muster::sim {
namespace {

using Declarations = std::map<std::string, NodeDeclaration>;

Declarations declarations_in(const Config& config) {
  Declarations all;
  for (const NodeEntry& entry : config.nodes) {
    for (const std::string& name : entry.names.names) all.emplace(name, entry.declared);
  }
  return all;
}

NodeDeclaration completed(NodeDeclaration declared, const NodeReport& report, const Labels& imported) {
  const Hardware hardware = as_declared(report.hardware, declared);
  declared.cpus = hardware.cpus;
  declared.memory = hardware.memory;
  declared.gpus = DeclaredGpus{.type = hardware.gpu_type, .count = hardware.gpus};
  declared.gpu_memory = hardware.gpu_memory;
  declared.gpu_links = hardware.gpu_links;
  declared.mig = hardware.mig;
  declared.resources = hardware.resources;
  declared.runs_pods = hardware.runs_pods;
  declared.labels.insert(imported.begin(), imported.end());
  declared.labels.insert(report.labels.begin(), report.labels.end());
  declared.taints.insert(declared.taints.end(), report.taints.begin(), report.taints.end());
  return declared;
}

const std::string& name_of(const NodeEntry& entry) { return entry.names.names.front(); }

Result<> check_has(const Config& config, const std::string& node) {
  if (std::ranges::binary_search(config.nodes, node, {}, name_of)) return {};
  return fail(ErrorCode::kInvalid, fmt::format("there is no node {} that takes work", in_quotes(node)),
              "`muster nodes` lists them");
}

}  // namespace

Result<Config> with_all_nodes(Config config, const Config& present, std::span<const NodePtr> nodes) {
  const Declarations before = declarations_in(present);
  Declarations declared = config.nodes.empty() ? before : declarations_in(config);
  const auto is_rented = [&](const Node& node) {
    return node.machine && std::ranges::find(present.pools, node.machine->pool, &Pool::name)->is_rented();
  };
  std::map<std::string_view, const NodeReport*> reports;
  for (const NodePtr& node : nodes) {
    reports.emplace(node->name, &node->report);
    if (!before.contains(node->name) && !is_rented(*node)) declared.try_emplace(node->name);
  }
  config.nodes.clear();
  for (const auto& [name, given] : declared) {
    static const NodeReport kNone;
    NodeDeclaration whole =
        completed(given, reports.contains(name) ? *reports.at(name) : kNone, config.imported_labels[name]);
    if (whole.cpus > MilliCpus{0} && whole.memory > Bytes{0}) {
      config.nodes.push_back({.names = {{name}}, .declared = std::move(whole)});
    } else if (!reports.contains(name) && given.login != true) {
      return fail(ErrorCode::kInvalid, fmt::format("node {} is new, so its size is not known", name),
                  "declare its cpus and memory, or copy a node with --add");
    }
  }
  return config;
}

Result<> resize(Config& config, const api::WhatIfRequest& request) {
  std::vector<NodeEntry> added;
  for (const auto& [like, count] : request.add) {
    MUSTER_TRY(check_has(config, like));
    if (count < 1)
      return fail(ErrorCode::kInvalid, "the number of nodes to add must be at least 1",
                  "--without takes some away");
    if (count > limits::kNodes - std::ssize(config.nodes) - std::ssize(added))
      return fail(
          ErrorCode::kInvalid,
          fmt::format("{} more nodes can't be added: a cluster may have up to {}", count, limits::kNodes));
    const NodeDeclaration& declared = std::ranges::lower_bound(config.nodes, like, {}, name_of)->declared;
    std::vector<std::string> names;
    for (int number = 1; number <= count; ++number) {
      // No real node has such a name.
      names.push_back(fmt::format("{}+{}", like, number));
      added.push_back({.names = {{names.back()}}, .declared = declared});
    }
    for (NodeSet& set : config.node_sets) {
      if (std::ranges::count(set.nodes.names, like) > 0)
        set.nodes.names.insert(set.nodes.names.end(), names.begin(), names.end());
    }
  }
  const std::set<std::string> gone(request.without.names.begin(), request.without.names.end());
  for (const std::string& name : gone) MUSTER_TRY(check_has(config, name));
  std::erase_if(config.nodes, [&](const NodeEntry& entry) { return gone.contains(name_of(entry)); });
  config.nodes.insert(config.nodes.end(), added.begin(), added.end());
  return {};
}

}  // namespace muster::sim
