#include "slurm/partitions.h"

#include <algorithm>

#include "format/units.h"
#include "model/limits.h"
#include "model/text.h"

namespace muster::slurm {
namespace {

bool has(const std::vector<api::Destination>& all, const std::string& name) {
  return std::ranges::count(all, name, &api::Destination::name) > 0;
}

Result<int> priority_of_qos(const api::Site& site, const std::string& name) {
  if (const auto known = site.slurm.qos.find(name); known != site.slurm.qos.end()) return known->second;
  if (name == "normal") return 0;
  std::vector<std::string> names{"normal"};
  for (const auto& [known, priority] : site.slurm.qos) names.push_back(known);
  return fail(ErrorCode::kInvalid, "Invalid qos specification: " + in_quotes(name), suggest(name, names));
}

}  // namespace

const std::vector<api::Destination>& partitions_of(const api::Site& site) {
  return site.node_sets.empty() ? site.queues : site.node_sets;
}

std::string default_partition(const api::Site& site) {
  if (!site.slurm.default_partition.empty()) return site.slurm.default_partition;
  return site.node_sets.empty() ? site.default_queue : site.node_sets.front().name;
}

bool is_in_partition(const api::Site& site, const api::Node& node, const std::string& partition) {
  return site.node_sets.empty() || std::ranges::count(node.node_sets, partition) > 0;
}

Result<> apply_partition(const api::Site& site, const std::string& name, JobChange& change) {
  if (has(site.node_sets, name)) {
    change.node_set = name;
  } else if (has(site.queues, name)) {
    change.queue = name;
  } else {
    std::vector<std::string> names;
    for (const api::Destination& each : partitions_of(site)) names.push_back(each.name);
    return fail(ErrorCode::kInvalid, "Invalid partition name specified: " + in_quotes(name),
                suggest(name, names));
  }
  return {};
}

void apply_account(const api::Site& site, const std::string& name, JobChange& change) {
  // Slurm keeps accounts in lower case, however they are typed.
  auto queue = std::ranges::find(site.queues, name, &api::Destination::name);
  if (queue == site.queues.end())
    queue = std::ranges::find_if(site.queues,
                                 [&](const api::Destination& each) { return same_word(each.name, name); });
  change.project = queue == site.queues.end() ? format::lower_case(name) : queue->name;
  if (!change.queue && queue != site.queues.end()) change.queue = queue->name;
}

Result<int> priority_for(const Given& given, const api::Site& site) {
  const Result<int> of_qos = priority_of_qos(site, given.has("qos") ? given.text("qos") : "normal");
  MUSTER_TRY(of_qos);
  std::optional<int> priority = *of_qos;
  std::optional<int> nice = given.has("nice") ? 100 : 0;
  if (same_word(given.text("priority"), "top"))
    priority = limits::kPriority;
  else
    MUSTER_TRY(given.read_count("priority", priority, 0));
  if (!given.text("nice").empty()) MUSTER_TRY(given.read_count("nice", nice, -limits::kPriority));
  return std::clamp(*priority - *nice, -limits::kPriority, limits::kPriority);
}

}  // namespace muster::slurm
