#include "sched/shape.h"

#include <fmt/core.h>

#include "model/text.h"

namespace muster::sched {
namespace {

std::string describe(const GroupShape& group) {
  std::vector<std::string> needs;
  if (group.gpus_per_node > Gpus{0}) {
    const std::string noun = group.gpu_type.empty() ? "GPU" : joined(group.gpu_type, " or ") + " GPU";
    needs.push_back(counted(group.gpus_per_node.count, noun));
  }
  if (group.cpus || needs.empty()) {
    const MilliCpus cpus = group.cpus.value_or(kOneCpu);
    needs.push_back(muster::to_text(cpus) + (cpus == kOneCpu ? " CPU" : " CPUs"));
  }
  if (group.memory) needs.push_back(rounded(*group.memory) + " of memory");
  return fmt::format("{} with {}{}", counted(group.nodes, "node"), listed(needs),
                     group.nodes > 1 ? " each" : "");
}

}  // namespace

Shape shape_of(const JobSpec& spec, Uid user) {
  Shape shape{.user = user};
  shape.groups.reserve(spec.groups.size());
  for (const TaskGroup& group : spec.groups) {
    const int nodes = group.nodes.value_or(1);
    shape.groups.push_back({.nodes = nodes,
                            .gpus_per_node = group.gpus / nodes,
                            .gpu_type = group.gpu_type,
                            .cpus = group.cpus,
                            .memory = group.memory});
  }
  return shape;
}

std::string to_text(const Shape& shape) {
  std::vector<std::string> groups;
  groups.reserve(shape.groups.size());
  for (const GroupShape& group : shape.groups) groups.push_back(describe(group));
  return joined(groups, ", plus ");
}

}  // namespace muster::sched
