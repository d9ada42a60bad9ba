#include "cli/node_text.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "cli/table.h"
#include "cli/terminal.h"
#include "format/ranges.h"
#include "model/text.h"
#include "os/clock.h"
#include "os/log.h"

namespace muster::cli {
namespace {

std::string size_text(std::int64_t bytes) { return bytes == 0 ? "0" : rounded(Bytes{bytes}); }

std::string model_of(const api::Node& node) {
  return node.gpu_type + (node.gpus_declared ? " (declared)" : "");
}

std::string remark_on(const api::Node& node, Instant now) {
  std::vector<std::string> parts;
  if (node.state == api::NodeState::kDown) {
    parts.push_back(node.version.empty() && !node.kubernetes
                        ? "has never joined"
                        : "for " + rounded(std::max<Duration>(now - node.since, 0s)));
  }
  if (node.state == api::NodeState::kStarting || node.state == api::NodeState::kStopping)
    parts.push_back(node.machine->reclaim_at ? "its cloud is taking it back" : node.machine->note);
  if (node.is_lost && !node.version.empty()) parts.emplace_back("given up on");
  if (node.state == api::NodeState::kRecovering) parts.emplace_back("ending tasks that were given up");
  if (!node.taints.empty()) parts.push_back("tainted " + listed(node.taints));
  if (node.drain) {
    const Drain& drain = *node.drain;
    parts.push_back(fmt::format("drained by {}{}{}{}", drain.by,
                                drain.cause == Drain::Cause::kReboot ? " for a reboot" : "",
                                drain.reason.empty() ? "" : ": ", drain.reason));
    if (!drain.hook.empty()) parts.push_back(drain.hook);
  } else if (node.awaits_reboot) {
    parts.emplace_back("awaits its turn to reboot");
  }
  for (const GpuHealth& gpu : node.gpu_health) {
    if (gpu.grade != GpuGrade::kHealthy) parts.push_back(gpu.summary());
  }
  return joined(parts, "; ");
}

std::string links_of(const api::Node& node) {
  std::vector<std::string> islands;
  for (const std::vector<int>& island : node.gpu_links) {
    if (island.size() < 2) continue;
    std::vector<std::string> members(island.size());
    std::ranges::transform(island, members.begin(), [](int index) { return std::to_string(index); });
    islands.push_back(joined(members, ","));
  }
  return joined(islands, " | ");
}

std::string_view share_limit_of(const api::Node& node) {
  if (node.share_limit == ShareLimit::kMps) return "limited by MPS, and watched";
  return node.share_limit == ShareLimit::kWatched ? "watched: a job that takes more is stopped"
                                                  : "counted, but not limited";
}

std::string instances_of(const api::Gpu& card) {
  std::vector<std::string> names(card.mig_instances.size());
  std::ranges::transform(card.mig_instances, names.begin(), &MigInstance::profile);
  return joined(names, ",");
}

std::string evidence_against(const api::Node& node) {
  std::string text;
  for (const GpuHealth& gpu : node.gpu_health) {
    Table table({{.title = "  POINTS", .right = true}, {.title = "WHEN"}, {.title = "EVIDENCE"}});
    for (const Evidence& each : gpu.evidence)
      table.add({std::to_string(-each.points), os::local_time(each.at), each.text});
    const bool is_healthy = gpu.grade == GpuGrade::kHealthy;
    text +=
        fmt::format("\nGPU {} scores {}: {}{}\n{}", gpu.index, gpu.score, format::name_of(gpu.grade),
                    is_healthy ? "" : fmt::format(" since {}, and gets no work", os::local_time(gpu.since)),
                    gpu.evidence.empty() ? "  It returns once it has been quiet for a while.\n"
                                         : table.render(std::nullopt));
  }
  return text;
}

std::string cards_table(const api::Node& node) {
  Table table({{.title = "  GPU", .right = true},
               {.title = "NAME", .cut_to = 12},
               {.title = "HEALTH", .right = true},
               {.title = "BUSY", .right = true},
               {.title = "TEMP", .right = true, .dropped_at = 3},
               {.title = "MEMORY", .right = true},
               {.title = "NUMA", .right = true, .dropped_at = 2},
               {.title = "PCI", .dropped_at = 1},
               {.title = "NIC"},
               {.title = "MIG", .cut_to = 16},
               {.title = "UUID", .cut_to = 13},
               {.title = "FAULT", .cut_to = 20}});
  for (const api::Gpu& card : node.cards) {
    const std::string used = card.memory_used_bytes ? size_text(*card.memory_used_bytes) + "/" : "";
    table.add({std::to_string(card.index), card.name, card.uuid.empty() ? "" : std::to_string(card.score),
               card.utilization ? fmt::format("{}%", *card.utilization) : "",
               card.temperature ? fmt::format("{}C", *card.temperature) : "",
               used + size_text(card.memory_bytes), card.numa_node ? std::to_string(*card.numa_node) : "",
               card.pci, card.nic, instances_of(card), card.uuid, card.fault});
  }
  return node.cards.empty() ? "" : "\n" + table.render(terminal_width());
}

}  // namespace

std::string nodes_table(std::span<const api::Node> nodes, Instant now, std::optional<std::size_t> width) {
  Table table({{.title = "NODE"},
               {.title = "STATE"},
               {.title = "GPUS", .right = true},
               {.title = "MODEL", .cut_to = 8},
               {.title = "SHARES", .dropped_at = 4},
               {.title = "STRANDED", .right = true, .dropped_at = 5},
               {.title = "CPUS", .right = true, .dropped_at = 3},
               {.title = "MEMORY", .right = true, .dropped_at = 2},
               {.title = "JOBS", .right = true, .dropped_at = 1},
               {.title = "NOTE", .cut_to = 20}});
  std::map<std::string, std::vector<std::string>> warned;
  Stranded stranded;
  for (const api::Node& node : nodes) {
    const MilliGpus lost = node.gpus_stranded.total();
    stranded = stranded + node.gpus_stranded;
    table.add({node.name, std::string(format::name_of(node.state)),
               fmt::format("{}/{}", to_text(node.gpus_allocated), node.gpus.count), model_of(node),
               node.share_limit == ShareLimit::kNone ? "" : std::string(format::name_of(node.share_limit)),
               lost > MilliGpus{0} ? to_text(lost) : "",
               fmt::format("{}/{}", to_text(node.cpus_allocated), to_text(node.cpus)),
               fmt::format("{}/{}", size_text(node.memory_allocated_bytes), size_text(node.memory_bytes)),
               std::to_string(node.jobs.size()), remark_on(node, now)});
    for (const std::string& warning : node.warnings) warned[warning].push_back(node.name);
  }
  std::string text = table.render(width);
  if (stranded.total() > MilliGpus{0}) text += fmt::format("\nStranded: {}\n", to_text(stranded));
  if (!warned.empty()) text += "\n";
  for (const auto& [warning, names] : warned) {
    text += wrapped(os::printable(fmt::format("{}: {}", format::host_list_text(names), warning)), 2,
                    width.value_or(SIZE_MAX)) +
            "\n";
  }
  return text;
}

std::string node_details(const api::Node& node, Instant now) {
  Details details;
  details.add("State", format::name_of(node.state)).add("Note", remark_on(node, now));
  details.add("Runs", node.kubernetes ? "Kubernetes' pods" : "");
  details.add("Address", node.address).add("Version", node.version);
  if (node.gpus > Gpus{0}) {
    const std::string each =
        node.gpu_memory_bytes > 0 ? fmt::format(", {} each", size_text(node.gpu_memory_bytes)) : "";
    details.add("GPUs", fmt::format("{} of {} allocated: {}{}", to_text(node.gpus_allocated), node.gpus.count,
                                    model_of(node), each));
    if (node.gpus_stranded.total() > MilliGpus{0}) details.add("Stranded", to_text(node.gpus_stranded));
    details.add("NVLink", links_of(node))
        .add("Shares", share_limit_of(node))
        .add("MIG", joined(node.mig_profiles, " "));
  }
  const char* pinning = node.pins_cpus ? "; jobs are pinned" : "; jobs are not pinned";
  details.add("CPUs", fmt::format("{} of {} allocated{}", to_text(node.cpus_allocated), to_text(node.cpus),
                                  node.kubernetes ? "" : pinning));
  details.add("Memory", fmt::format("{} of {} allocated", size_text(node.memory_allocated_bytes),
                                    size_text(node.memory_bytes)));
  for (const NumaNode& numa : node.numa) {
    details.add(fmt::format("NUMA {}", numa.index),
                fmt::format("CPUs {}, {}", numa.cpus, rounded(numa.memory)));
  }
  for (const auto& [name, amount] : node.resources) details.add("Resource", amount_of(name, amount));
  details.add("Node sets", joined(node.node_sets, ", "));
  for (const auto& [key, value] : node.labels) details.add("Label", fmt::format("{}={}", key, value));
  std::vector<std::string> jobs(node.jobs.size());
  std::ranges::transform(node.jobs, jobs.begin(), [](JobId id) { return to_text(id); });
  details.add("Jobs", joined(jobs, " "));
  for (const FailedCheck& check : node.failing_checks)
    details.add("Check", fmt::format("'{}' has failed since {}: {}", check.name, os::local_time(check.since),
                                     check.output));
  for (const std::string& warning : node.warnings) details.add("Warning", warning);
  return fmt::format("Node {}\n{}{}{}", node.name, details.text(), cards_table(node), evidence_against(node));
}

}  // namespace muster::cli
