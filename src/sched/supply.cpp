#include "sched/supply.h"

#include <algorithm>

namespace muster::sched {
namespace {

// In whole mebibytes, which keeps the product far from overflow and the figures readable.
Bytes memory_share(Bytes memory, std::int64_t part, std::int64_t whole) {
  return kMebibyte * std::max<std::int64_t>(1, memory.count / kMebibyte.count * part / whole);
}

}  // namespace

std::optional<Resources> demand_on(const NodeKind& kind, const GroupShape& group, Uid user) {
  const Resources& capacity = kind.capacity;
  const Gpus gpus = group.gpus_per_node;
  if (kind.only_user.value_or(user) != user || gpus > capacity.gpus || capacity.cpus <= MilliCpus{0}) {
    return std::nullopt;
  }
  if (!group.gpu_type.empty() && std::ranges::count(group.gpu_type, kind.gpu_type) == 0) return std::nullopt;

  Resources demand{.gpus = gpus};
  if (gpus > Gpus{0}) {
    demand.cpus =
        group.cpus.value_or(std::max(MilliCpus{1}, capacity.cpus * gpus.count / capacity.gpus.count));
    demand.memory = group.memory.value_or(memory_share(capacity.memory, gpus.count, capacity.gpus.count));
  } else {
    demand.cpus = group.cpus.value_or(std::min(kOneCpu, capacity.cpus));
    if (demand.cpus > capacity.cpus) return std::nullopt;
    demand.memory =
        group.memory.value_or(memory_share(capacity.memory, demand.cpus.count, capacity.cpus.count));
  }
  return capacity.covers(demand) ? std::optional(demand) : std::nullopt;
}

bool can_use(const NodeKind& kind, const Shape& shape) {
  return std::ranges::any_of(
      shape.groups, [&](const GroupShape& group) { return demand_on(kind, group, shape.user).has_value(); });
}

}  // namespace muster::sched
