#include "cli/topology_text.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "cli/table.h"
#include "format/ranges.h"
#include "model/text.h"

namespace muster::cli {
namespace {

using Nodes = std::vector<const api::Node*>;

std::vector<std::string> row_for(std::string label, const Nodes& nodes, bool names_them) {
  std::vector<std::string> all;
  std::vector<std::string> idle;
  MilliGpus gpus;
  MilliGpus free;
  for (const api::Node* node : nodes) {
    all.push_back(node->name);
    if (node->state == api::NodeState::kIdle) idle.push_back(node->name);
    gpus = gpus + as_milli(node->gpus);
    if (node->state == api::NodeState::kIdle || node->state == api::NodeState::kBusy)
      free = free + std::max(as_milli(node->gpus) - node->gpus_allocated, MilliGpus{});
  }
  return {std::move(label), fmt::format("{}/{}", idle.size(), all.size()),
          fmt::format("{}/{}", to_text(free), to_text(gpus)), names_them ? format::host_list_text(all) : "",
          names_them ? format::host_list_text(idle) : ""};
}

void add_domains(Table& table, const Nodes& nodes, std::size_t level, const std::string& indent) {
  std::map<std::string, Nodes, NameOrder> domains;
  for (const api::Node* node : nodes) domains[node->domains[level].name].push_back(node);
  const std::string& level_name = nodes.front()->domains[level].level;
  for (std::size_t left = domains.size(); const auto& [name, members] : domains) {
    const bool is_last = --left == 0;
    const bool is_innermost = name.empty() || level + 1 == members.front()->domains.size();
    const std::string label =
        name.empty() ? "without a " + level_name : fmt::format("{} {}", level_name, name);
    table.add(row_for(fmt::format("{}{}{}", indent, is_last ? "└─ " : "├─ ", label), members, is_innermost));
    if (!is_innermost) add_domains(table, members, level + 1, indent + (is_last ? "   " : "│  "));
  }
}

}  // namespace

std::string topology_tree(std::span<const api::Node> nodes, std::optional<std::size_t> width) {
  Table table({{.title = "DOMAIN", .cut_to = 24},
               {.title = "NODES IDLE", .right = true},
               {.title = "GPUS FREE", .right = true},
               {.title = "NODES", .cut_to = 16},
               {.title = "IDLE", .cut_to = 16, .dropped_at = 1}});
  Nodes all;
  // The configuration may have been reloaded between two pages.
  for (const api::Node& node : nodes) {
    if (node.domains.size() == nodes.front().domains.size()) all.push_back(&node);
  }
  table.add(row_for("cluster", all, false));
  add_domains(table, all, 0, "");
  return table.render(width);
}

}  // namespace muster::cli
