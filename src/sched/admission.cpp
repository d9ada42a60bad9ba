#include "sched/admission.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "model/text.h"
#include "sched/best_fit.h"

namespace muster::sched {
namespace {

std::string inventory(const Supply& supply, Uid user) {
  std::vector<std::string> kinds;
  for (const KindSupply& stock : supply) {
    if (stock.total == 0) continue;
    const Resources& each = stock.kind.capacity;
    const bool foreign = stock.kind.only_user.value_or(user) != user;
    kinds.push_back(fmt::format(
        "{} ({}, {} CPUs, {}{})", counted(stock.total, "node"),
        each.gpus > Gpus{0} ? counted(each.gpus.count, stock.kind.gpu_type + " GPU") : "no GPUs",
        muster::to_text(each.cpus), rounded(each.memory),
        foreign ? fmt::format("; without root, so only for uid {}", std::to_underlying(*stock.kind.only_user))
                : ""));
  }
  return kinds.empty() ? "no nodes" : listed(kinds);
}

std::string way_forward(const Supply& supply, const Shape& shape) {
  std::set<std::string> models;
  Gpus largest;
  bool any = false;
  bool any_for_user = false;
  for (const KindSupply& stock : supply) {
    if (stock.total == 0) continue;
    any = true;
    any_for_user |= stock.kind.only_user.value_or(shape.user) == shape.user;
    largest = std::max(largest, stock.kind.capacity.gpus);
    if (stock.kind.capacity.gpus > Gpus{0}) models.insert(stock.kind.gpu_type);
  }
  if (!any) return "join one with the command that the server printed, or list it in the configuration";
  if (!any_for_user) return "an agent must run as root to serve several users";
  for (const GroupShape& group : shape.groups) {
    if (group.gpus_per_node > Gpus{0} && models.empty()) {
      return "to try GPU jobs without GPUs, declare some under `nodes` in the configuration";
    }
    const auto known = [&](const std::string& model) { return models.contains(model); };
    if (!group.gpu_type.empty() && std::ranges::none_of(group.gpu_type, known)) {
      return "for gpu_type, " + suggest(group.gpu_type.front(), std::vector(models.begin(), models.end()));
    }
    if (group.gpus_per_node > largest) {
      return fmt::format("GPUs are split evenly over nodes, at most {} to each", largest.count);
    }
  }
  return "ask for less; gpus is the total for the job, while cpus and memory are for each node";
}

// If no split fits, one node: the refusal then shows the request as it was made.
int fewest_nodes(const Supply& supply, const TaskGroup& group, Uid user) {
  for (std::int64_t each = std::min<std::int64_t>(group.gpus.count, GpuSet::kCapacity); each > 0; --each) {
    if (group.gpus.count % each != 0) continue;
    const auto nodes = static_cast<int>(group.gpus.count / each);
    const GroupShape split{.nodes = nodes,
                           .gpus_per_node = {each},
                           .gpu_type = group.gpu_type,
                           .cpus = group.cpus,
                           .memory = group.memory};
    if (best_fit(supply, {.user = user, .groups = {split}}, Horizon::kEver).whole()) return nodes;
  }
  return 1;
}

}  // namespace

Result<> admit(const Supply& supply, JobSpec& spec, Uid user) {
  for (TaskGroup& group : spec.groups) {
    if (!group.nodes) group.nodes = fewest_nodes(supply, group, user);
  }
  const Shape shape = shape_of(spec, user);
  if (best_fit(supply, shape, Horizon::kEver).whole()) return {};
  return fail(ErrorCode::kNeverFits,
              fmt::format("the job can never run: it needs {}, and the cluster has {}", to_text(shape),
                          inventory(supply, user)),
              way_forward(supply, shape));
}

}  // namespace muster::sched
