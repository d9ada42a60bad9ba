#include <algorithm>

#include "format/ranges.h"
#include "format/units.h"
#include "model/text.h"
#include "slurm/import.h"
#include "slurm/options.h"
#include "slurm/values.h"

namespace muster::slurm {
namespace {

// The lines of that kind, each with what the DEFAULT lines before it say.
std::vector<ConfLine*> with_defaults(std::span<ConfLine> conf, std::string_view kind) {
  std::vector<ConfLine*> lines;
  ConfLine defaults;
  for (ConfLine& line : conf) {
    if (!line.is(kind)) continue;
    line.fall_back_on(defaults);
    if (same_word(line.settings.front().value, "DEFAULT")) {
      defaults = line;
      for (ConfLine::Setting& setting : line.settings) setting.is_taken = true;
    } else {
      lines.push_back(&line);
    }
  }
  return lines;
}

Result<std::int64_t> cpus_on(ConfLine& line) {
  std::int64_t product = 1;
  for (const char* key : {"Boards", "Sockets", "SocketsPerBoard", "CoresPerSocket", "ThreadsPerCore"}) {
    const Result<std::int64_t> count = format::parse_integer(line.take(key).value_or("1"), 1, 1024);
    MUSTER_TRY(count);
    product *= *count;
  }
  return format::parse_integer(
      line.take("CPUs").value_or(line.take("Procs").value_or(std::to_string(product))), 1, 100'000);
}

// gres.conf may name the model that slurm.conf leaves out.
std::string model_in(std::span<ConfLine> gres, const std::string& node) {
  std::string model = "gpu";
  for (ConfLine& line : gres) {
    ConfLine look = line;
    const std::vector<std::string> nodes =
        format::parse_host_list(look.take("NodeName").value_or(node)).value_or(std::vector<std::string>());
    if (look.take("Name") != "gpu" || std::ranges::count(nodes, node) == 0) continue;
    model = format::lower_case(line.take("Type").value_or(model));
    // An agent finds its cards, and what is near them, by itself.
    for (const char* key : {"NodeName", "Name", "File", "Count", "Cores", "CPUs", "Links", "AutoDetect"})
      line.take(key);
  }
  return model;
}

Result<> read_gres(ConfLine& line, std::span<ConfLine> gres_conf, NodeEntry& entry) {
  const std::string model = model_in(gres_conf, entry.names.names.front());
  const Result<std::vector<Gres>> all = parse_gres(ConfLine(line).take("Gres").value_or(""));
  MUSTER_TRY(all);
  std::vector<std::string> left;
  for (const Gres& gres : *all) {
    if (gres.name == "gpu" && !entry.declared.gpus) {
      entry.declared.gpus = DeclaredGpus{.type = gres.type.empty() ? model : gres.type,
                                         .count = {gres.count.count / Quantity::kOne}};
    } else if (gres.name == "gpu" || gres.name == "mps" || gres.name == "shard") {
      left.push_back(gres.name + (gres.type.empty() ? "" : ":" + gres.type) + ":" + to_text(gres.count));
    } else {
      entry.declared.resources[gres.name] = gres.count;
    }
  }
  for (ConfLine::Setting& setting : line.settings) {
    if (!same_word(setting.key, "Gres")) continue;
    setting.value = joined(left, ",");
    setting.is_taken = left.empty();
  }
  return {};
}

Result<NodeEntry> node_entry(ConfLine& line, std::span<ConfLine> gres) {
  Result<std::vector<std::string>> names = format::parse_host_list(line.take("NodeName").value());
  MUSTER_TRY(names);
  NodeEntry entry{.names = {std::move(*names)}};
  const Result<std::int64_t> cpus = cpus_on(line);
  MUSTER_TRY(cpus);
  entry.declared.cpus = kOneCpu * *cpus;
  if (const std::optional<std::string> text = line.take("RealMemory")) {
    const Result<Bytes> memory = parse_memory(*text);
    const Result<Bytes> kept = parse_memory(line.take("MemSpecLimit").value_or("0"));
    MUSTER_TRY(memory);
    MUSTER_TRY(kept);
    entry.declared.memory = *memory - *kept;
  }
  for (const char* key : {"Feature", "Features"}) {
    for (const std::string& feature : list_in(line.take(key).value_or("")))
      entry.declared.labels[feature] = "true";
  }
  if (same_word(ConfLine(line).take("State").value_or(""), "UNKNOWN")) line.take("State");
  MUSTER_TRY(read_gres(line, gres, entry));
  return entry;
}

Result<HostList> nodes_named(const std::string& text, std::span<ConfLine> conf, const Config& config) {
  HostList list;
  if (same_word(text, "ALL")) {
    for (const NodeEntry& entry : config.nodes)
      list.names.insert(list.names.end(), entry.names.names.begin(), entry.names.names.end());
    return list;
  }
  const Result<std::vector<std::string>> names = format::parse_host_list(text);
  MUSTER_TRY(names);
  for (const std::string& name : *names) {
    const auto set = std::ranges::find_if(conf, [&](const ConfLine& line) {
      return line.is("NodeSet") && line.settings.front().value == name;
    });
    if (set == conf.end()) {
      list.names.push_back(name);
      continue;
    }
    set->take("NodeSet");
    const std::vector<std::string> members =
        format::parse_host_list(set->take("Nodes").value_or("")).value_or(std::vector<std::string>());
    list.names.insert(list.names.end(), members.begin(), members.end());
    const std::string feature = set->take("Feature").value_or("");
    for (const NodeEntry& entry : config.nodes) {
      if (entry.declared.labels.contains(feature))
        list.names.insert(list.names.end(), entry.names.names.begin(), entry.names.names.end());
    }
  }
  std::ranges::sort(list.names, NameOrder{});
  list.names.erase(std::ranges::unique(list.names).begin(), list.names.end());
  return list;
}

bool has_queue(const std::vector<QueueConfig>& queues, const std::string& name) {
  return std::ranges::any_of(
      queues, [&](const QueueConfig& queue) { return queue.name == name || has_queue(queue.queues, name); });
}

Result<NodeSet> node_set(ConfLine& line, std::span<ConfLine> conf, const Config& config) {
  NodeSet set{.name = line.take("PartitionName").value()};
  Result<HostList> nodes = nodes_named(line.take("Nodes").value_or(""), conf, config);
  MUSTER_TRY(nodes);
  set.nodes = std::move(*nodes);
  for (const auto& [key, into] : {std::pair("MaxTime", &set.max_time), {"DefaultTime", &set.default_time}}) {
    const std::string text = line.take(key).value_or("0");
    const Result<std::optional<Duration>> limit = parse_time_limit(same_word(text, "NONE") ? "0" : text);
    MUSTER_TRY(limit);
    *into = *limit;
  }
  if (set.max_time && set.default_time > set.max_time) set.default_time = set.max_time;
  const auto some = [](const std::optional<std::string>& text) {
    return list_in(!text || same_word(*text, "ALL") ? "" : *text);
  };
  set.allow.groups = some(line.take("AllowGroups"));
  // Here either would be enough, where Slurm wants both.
  const std::vector<std::string> accounts = some(ConfLine(line).take("AllowAccounts"));
  if (set.allow.groups.empty() &&
      std::ranges::all_of(accounts, [&](const std::string& name) { return has_queue(config.queues, name); }))
    set.allow.queues = some(line.take("AllowAccounts"));
  const bool is_up = same_word(line.take("State").value_or("UP"), "UP");
  if (same_word(line.take("RootOnly").value_or(""), "YES") || !is_up) set.allow = {.users = {"root"}};
  return set;
}

}  // namespace

Result<> import_nodes(std::span<ConfLine> conf, std::span<ConfLine> gres, Config& config) {
  for (ConfLine* line : with_defaults(conf, "NodeName")) {
    Result<NodeEntry> entry = node_entry(*line, gres);
    if (!entry) return line->blame(entry.error());
    config.nodes.push_back(std::move(*entry));
  }
  for (ConfLine& line : gres) line.take("AutoDetect");
  return {};
}

Result<> import_partitions(std::span<ConfLine> conf, Config& config) {
  for (ConfLine* line : with_defaults(conf, "PartitionName")) {
    if (ConfLine(*line).take("Nodes").value_or("").empty()) continue;
    Result<NodeSet> set = node_set(*line, conf, config);
    if (!set) return line->blame(set.error());
    if (same_word(line->take("Default").value_or(""), "YES")) config.slurm.default_partition = set->name;
    config.node_sets.push_back(std::move(*set));
  }
  return {};
}

}  // namespace muster::slurm
