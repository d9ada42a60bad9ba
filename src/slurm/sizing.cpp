#include "slurm/sizing.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "format/ranges.h"
#include "format/units.h"
#include "model/limits.h"
#include "model/text.h"
#include "os/files.h"
#include "slurm/values.h"

namespace muster::slurm {
namespace {

std::int64_t divided_up(std::int64_t amount, std::int64_t parts) { return (amount + parts - 1) / parts; }

Result<> read_node_count(const Given& given, Size& size) {
  if (!given.has("nodes")) return {};
  const std::string& text = given.text("nodes");
  const std::size_t dash = text.find('-', 1);
  const Result<std::int64_t> least = format::parse_integer(text.substr(0, dash), 1, limits::kNodes);
  if (!least) return Given::blame("nodes", least.error());
  const Result<std::int64_t> most =
      dash == std::string::npos ? least : format::parse_integer(text.substr(dash + 1), *least, INT32_MAX);
  if (!most) return Given::blame("nodes", most.error());
  size.least_nodes = static_cast<int>(*least);
  size.most_nodes = static_cast<int>(*most);
  return {};
}

Result<> read_gpus(const Given& given, Size& size) {
  const auto take = [&](const GpuCount& gpus, std::optional<int>& into) -> Result<> {
    if (!gpus.type.empty() && !size.gpu_type.empty() && gpus.type != size.gpu_type)
      return fail(ErrorCode::kInvalid, "muster can't honour a request for GPUs of two models",
                  "give the parts as `groups` in a job file");
    if (!gpus.type.empty()) size.gpu_type = gpus.type;
    into = gpus.count;
    return {};
  };
  std::vector<Gres> all;
  MUSTER_TRY(given.read("gres", all, parse_gres));
  if (given.has("gres") && all.empty()) size.gpus_per_node = 0;
  for (const Gres& gres : all) {
    if (gres.name != "gpu") {
      size.resources[gres.name] = gres.count;
    } else if (gres.count.is_size || gres.count.count % Quantity::kOne != 0) {
      return fail(ErrorCode::kInvalid, "--gres: GPUs are counted whole",
                  "for a share of one, use `muster submit --gpus 0.5`");
    } else {
      MUSTER_TRY(take({.type = gres.type, .count = static_cast<int>(gres.count.count / Quantity::kOne)},
                      size.gpus_per_node));
    }
  }
  for (const auto& [option, into] : {std::pair("gpus", &size.gpus),
                                     {"gpus-per-node", &size.gpus_per_node},
                                     {"gpus-per-task", &size.gpus_per_task}}) {
    std::optional<GpuCount> gpus;
    MUSTER_TRY(given.read(option, gpus, parse_gpu_count));
    if (gpus) MUSTER_TRY(take(*gpus, *into));
  }
  return {};
}

// What follows from the options that were given.
void complete(Size& size) {
  if (size.tasks_per_gpu && size.gpus > 0 && !size.tasks) size.tasks = *size.gpus * *size.tasks_per_gpu;
  if (size.tasks_per_gpu && size.gpus_per_node > 0 && !size.tasks_per_node)
    size.tasks_per_node = *size.gpus_per_node * *size.tasks_per_gpu;
  if (size.tasks_per_gpu && size.tasks && !size.gpus && !size.gpus_per_node)
    size.gpus = static_cast<int>(divided_up(*size.tasks, *size.tasks_per_gpu));
  if (size.gpus_per_task > 0 && size.gpus > 0 && !size.tasks && !size.tasks_per_node)
    size.tasks = std::max(*size.gpus / *size.gpus_per_task, 1);
}

struct NodeNeed {
  std::int64_t tasks = 0;
  Resources resources;  // No memory if it is left to the cluster.
  bool is_named = false;

  friend bool operator==(const NodeNeed&, const NodeNeed&) = default;
};

// The first nodes get what is left over.
NodeNeed need_at(const Size& size, std::int64_t node, std::int64_t nodes) {
  const auto part_of = [&](std::int64_t all) { return (all / nodes) + (node < all % nodes ? 1 : 0); };
  const std::int64_t tasks = size.tasks ? part_of(*size.tasks) : size.tasks_per_node.value_or(1);
  const std::int64_t gpus =
      std::max({part_of(size.gpus.value_or(0)), std::int64_t{size.gpus_per_node.value_or(0)},
                tasks * size.gpus_per_task.value_or(0)});
  const std::int64_t cpus =
      std::max({(size.overcommit ? 1 : tasks) * size.cpus_per_task.value_or(1),
                gpus * size.cpus_per_gpu.value_or(0), std::int64_t{size.least_cpus.value_or(0)}});
  const auto times = [](Bytes each, std::int64_t count) {
    return count > 0 && each > limits::kSize / count ? limits::kSize : each * count;
  };
  const Bytes memory = size.memory.value_or(std::max(times(size.memory_per_cpu.value_or(Bytes{}), cpus),
                                                     times(size.memory_per_gpu.value_or(Bytes{}), gpus)));
  return {.tasks = tasks,
          .resources = {.gpus = {gpus}, .cpus = kOneCpu * cpus, .memory = memory},
          .is_named = node < std::ssize(size.on_nodes.names)};
}

bool suits(const api::NodeSize& node, const Size& size, const Resources& need) {
  return Resources{.gpus = node.gpus, .cpus = node.cpus, .memory = node.memory}.covers(need) &&
         (size.gpu_type.empty() || size.gpu_type == node.gpu_type);
}

Result<int> count_nodes(const Size& size, std::span<const api::NodeSize> nodes) {
  std::int64_t least =
      size.least_nodes.value_or(std::max<int>(static_cast<int>(size.on_nodes.names.size()), 1));
  if (size.tasks && size.tasks_per_node)
    least = std::max(least, divided_up(*size.tasks, *size.tasks_per_node));
  if (size.gpus && size.gpus_per_node > 0)
    least = std::max(least, divided_up(*size.gpus, *size.gpus_per_node));
  if (least > size.most_nodes.value_or(limits::kNodes)) {
    return fail(ErrorCode::kInvalid,
                fmt::format("its tasks or GPUs need {} nodes, at so many for each", least),
                "ask for that many nodes, or for more on each");
  }
  if (size.tasks) least = std::min<std::int64_t>(least, *size.tasks);
  const int most =
      std::min(size.most_nodes.value_or(limits::kNodes), size.tasks.value_or(size.gpus.value_or(1)));
  std::optional<int> large_enough;
  for (auto count = static_cast<int>(least); count <= most; ++count) {
    int suitable = 0;
    for (const api::NodeSize& node : nodes)
      suitable += suits(node, size, need_at(size, 0, count).resources) ? node.nodes : 0;
    if (suitable >= count) return count;
    if (suitable > 0 && !large_enough) large_enough = count;
  }
  return large_enough.value_or(least);
}

TaskGroup group_for(const Size& size, const NodeNeed& need, std::span<const api::NodeSize> nodes) {
  TaskGroup group{.nodes = 0, .cpus = need.resources.cpus, .resources = size.resources};
  if (need.resources.memory > Bytes{0}) group.memory = need.resources.memory;
  for (const api::NodeSize& node : nodes) {
    if (size.memory == Bytes{0} && suits(node, size, need.resources))
      group.memory = std::min(group.memory.value_or(node.memory), node.memory);
  }
  if (need.resources.gpus > Gpus{0} && !size.gpu_type.empty()) group.gpu_type = {size.gpu_type};
  if (need.is_named) group.placing.on_nodes = size.on_nodes;
  group.placing.exclude_nodes = size.exclude_nodes;
  return group;
}

}  // namespace

Result<HostList> parse_hosts(const std::string& text, bool is_file) {
  Result<std::string> list = is_file || text.contains('/') ? os::read_file(text) : text;
  MUSTER_TRY(list);
  *list = format::plain_text(*list);
  std::ranges::replace_if(
      *list, [](char letter) { return letter == '\n' || letter == ' ' || letter == '\t'; }, ',');
  const std::string tidy = joined(list_in(*list), ",");
  if (tidy.empty()) return HostList{};
  Result<std::vector<std::string>> names = format::parse_host_list(tidy);
  MUSTER_TRY(names);
  std::ranges::sort(*names, NameOrder{});
  names->erase(std::ranges::unique(*names).begin(), names->end());
  return HostList{.names = std::move(*names)};
}

bool Size::depends_on_nodes() const {
  const bool is_fixed = least_nodes && least_nodes == most_nodes;
  return memory == Bytes{0} || (!is_fixed && (tasks > 1 || gpus > 1));
}

Result<Size> read_size(const Given& given) {
  Size size{.overcommit = given.has("overcommit")};
  MUSTER_TRY(read_node_count(given, size));
  for (const auto& [option, into] : {std::pair("ntasks", &size.tasks),
                                     {"ntasks-per-node", &size.tasks_per_node},
                                     {"ntasks-per-gpu", &size.tasks_per_gpu},
                                     {"cpus-per-task", &size.cpus_per_task},
                                     {"cpus-per-gpu", &size.cpus_per_gpu},
                                     {"mincpus", &size.least_cpus}})
    MUSTER_TRY(given.read_count(option, *into));
  if (given.has("ntasks-per-socket") && !size.tasks && !size.tasks_per_node)
    return fail(ErrorCode::kInvalid, "muster can't count tasks by --ntasks-per-socket",
                "add --ntasks or --ntasks-per-node");
  if (size.tasks_per_gpu > GpuSet::kCapacity * 16)
    return fail(ErrorCode::kTooLarge, "--ntasks-per-gpu may be up to 1024");
  MUSTER_TRY(read_gpus(given, size));
  MUSTER_TRY(given.read("mem", size.memory, parse_memory));
  MUSTER_TRY(given.read("mem-per-cpu", size.memory_per_cpu, parse_memory));
  MUSTER_TRY(given.read("mem-per-gpu", size.memory_per_gpu, parse_memory));
  if (std::ranges::count(std::array{given.has("mem"), given.has("mem-per-cpu"), given.has("mem-per-gpu")},
                         true) > 1)
    return fail(ErrorCode::kInvalid, "--mem, --mem-per-cpu, and --mem-per-gpu are mutually exclusive");
  MUSTER_TRY(
      given.read("nodefile", size.on_nodes, [](const std::string& text) { return parse_hosts(text, true); }));
  MUSTER_TRY(given.read("nodelist", size.on_nodes,
                        [](const std::string& text) { return parse_hosts(text, false); }));
  MUSTER_TRY(given.read("exclude", size.exclude_nodes,
                        [](const std::string& text) { return parse_hosts(text, false); }));
  complete(size);
  return size;
}

Result<Layout> lay_out(Size size, const api::Site& site, const std::string& node_set) {
  if (!size.memory && !size.memory_per_cpu && !size.memory_per_gpu)
    size.memory_per_cpu = site.slurm.memory_per_cpu;
  std::vector<api::NodeSize> nodes = site.sizes;
  std::erase_if(nodes, [&](const api::NodeSize& alike) {
    return !node_set.empty() && std::ranges::count(alike.node_sets, node_set) == 0;
  });
  const Result<int> count = count_nodes(size, nodes);
  MUSTER_TRY(count);
  Layout layout;
  std::optional<NodeNeed> last;
  for (int node = 0; node < *count; ++node) {
    const NodeNeed need = need_at(size, node, *count);
    if (need.resources.cpus > limits::kNodeCpus || need.resources.gpus > limits::kJobGpus / *count)
      return fail(ErrorCode::kNeverFits, "no node has that many CPUs or GPUs",
                  "spread the tasks over more nodes");
    if (std::exchange(last, need) != need) layout.groups.push_back(group_for(size, need, nodes));
    TaskGroup& group = layout.groups.back();
    ++*group.nodes;
    group.gpus = group.gpus + as_milli(need.resources.gpus);
    layout.tasks.push_back(need.tasks);
  }
  return layout;
}

}  // namespace muster::slurm
