#include "sched/shape.h"

#include <fmt/core.h>

#include <algorithm>

#include "model/text.h"

namespace muster::sched {
namespace {

std::string describe(const GroupShape& group) {
  std::vector<std::string> needs;
  if (group.gpus_per_node > Gpus{0}) {
    const std::string noun = group.gpu_type.empty() ? "GPU" : joined(group.gpu_type, " or ") + " GPU";
    needs.push_back(counted(group.gpus_per_node.count, noun));
  }
  if (group.cpus || needs.empty()) needs.push_back(amount_of("cpus", {group.cpus.value_or(kOneCpu).count}));
  if (group.memory) needs.push_back(rounded(*group.memory) + " of memory");
  for (const auto& [name, amount] : group.resources) needs.push_back(amount_of(name, amount));
  return fmt::format("{} with {}{}", counted(group.nodes, "node"), listed(needs),
                     group.nodes > 1 ? " each" : "");
}

// In whole mebibytes, which keeps the product far from overflow and the figures readable.
Bytes memory_share(Bytes memory, std::int64_t part, std::int64_t whole) {
  return kMebibyte * std::max<std::int64_t>(1, memory.count / kMebibyte.count * part / whole);
}

bool is_open_to(const NodeKind& kind, const Shape& shape) {
  return (!kind.only_user || kind.only_user == shape.user) &&
         (kind.sets == 0 ? shape.outside_sets : (kind.sets & shape.sets) != 0);
}

}  // namespace

std::vector<GroupShape> group_shapes(const JobSpec& spec) {
  std::vector<GroupShape> groups;
  groups.reserve(spec.groups.size());
  for (const TaskGroup& group : spec.groups) {
    const int nodes = group.nodes.value_or(1);
    groups.push_back({.nodes = nodes,
                      .gpus_per_node = group.gpus / nodes,
                      .gpu_type = group.gpu_type,
                      .cpus = group.cpus,
                      .memory = group.memory,
                      .resources = group.resources});
  }
  return groups;
}

std::string to_text(const Shape& shape) {
  std::vector<std::string> groups;
  groups.reserve(shape.groups.size());
  for (const GroupShape& group : shape.groups) groups.push_back(describe(group));
  return joined(groups, ", plus ");
}

ShapeClass& Shapes::acquire(Shape shape) {
  const auto [entry, added] = classes_.try_emplace(std::move(shape));
  ShapeClass& found = entry->second;
  ++found.users;
  if (!added) return found;

  all_.push_back(&found);
  found.shape = &entry->first;
  const std::vector<GroupShape>& groups = found.shape->groups;
  found.offers.resize(groups.size());
  found.once.add(Dimension::kJobs, Quantity::kOne);
  for (int index = 0; const GroupShape& group : groups) {
    found.choosiest_first.push_back(index++);
    add_cluster_wide(found.once, group.resources);
    found.tasks += group.nodes;
    found.gpus += group.gpus_per_node.count * group.nodes * Quantity::kOne;
  }
  std::ranges::sort(found.choosiest_first, std::greater{}, [&](int index) {
    const GroupShape& group = groups[index];
    return std::tuple(!group.gpu_type.empty(), group.gpus_per_node, group.resources.size(), group.cpus,
                      group.memory, -index);
  });
  update_offers(found);
  return found;
}

void Shapes::drop_unused() {
  if (std::erase_if(all_, [](const ShapeClass* shape) { return shape->users == 0; }) > 0)
    std::erase_if(classes_, [](const auto& entry) { return entry.second.users == 0; });
}

void Shapes::update_offers() {
  for (auto& [shape, known] : classes_) update_offers(known);
}

void Shapes::update_offers(ShapeClass& shape) {
  for (; shape.kinds_seen < nodes_.stocks().size(); ++shape.kinds_seen) {
    const NodeKind& kind = nodes_.stocks()[shape.kinds_seen].kind;
    for (std::size_t group = 0; group < shape.offers.size(); ++group) {
      if (const std::optional<Amounts> demand = demand_on(kind, *shape.shape, shape.shape->groups[group])) {
        shape.offers[group].push_back(
            &shape.storage.emplace_back(shape.kinds_seen, *demand, charge_on(kind, *demand)));
      }
    }
  }
}

std::optional<Amounts> Shapes::demand_on(const NodeKind& kind, const Shape& shape,
                                         const GroupShape& group) const {
  const Resources capacity = kind.capacity.basic();
  const Gpus gpus = group.gpus_per_node;
  if (!is_open_to(kind, shape) || gpus > capacity.gpus || capacity.cpus <= MilliCpus{0}) return std::nullopt;
  if (!group.gpu_type.empty() && std::ranges::count(group.gpu_type, kind.gpu_type) == 0) return std::nullopt;
  // The configuration may have dropped one since the job was accepted.
  if (!std::ranges::all_of(group.resources,
                           [&](const auto& wanted) { return policy_.sample_of(wanted.first).has_value(); })) {
    return std::nullopt;
  }

  Resources basic{.gpus = gpus};
  if (gpus > Gpus{0}) {
    basic.cpus =
        group.cpus.value_or(std::max(MilliCpus{1}, capacity.cpus * gpus.count / capacity.gpus.count));
    basic.memory = group.memory.value_or(memory_share(capacity.memory, gpus.count, capacity.gpus.count));
  } else {
    basic.cpus = group.cpus.value_or(std::min(kOneCpu, capacity.cpus));
    if (basic.cpus > capacity.cpus) return std::nullopt;
    basic.memory =
        group.memory.value_or(memory_share(capacity.memory, basic.cpus.count, capacity.cpus.count));
  }
  const Amounts demand = with_named(basic, group.resources);
  return kind.capacity.covers(demand) ? std::optional(demand) : std::nullopt;
}

Amounts Shapes::with_named(const Resources& basic, const Quantities& resources) const {
  Amounts amounts = Amounts::from(basic);
  for (std::size_t slot = Amounts::kFirstNamed; const std::string& name : policy_.node_resources()) {
    const auto given = resources.find(name);
    amounts.of.at(slot++) = given == resources.end() ? 0 : given->second.count;
  }
  return amounts;
}

Charge Shapes::charge_on(const NodeKind& kind, const Amounts& amounts) const {
  Charge charge;
  const Resources basic = amounts.basic();
  if (basic.gpus > Gpus{0}) {
    charge.add(Dimension::kGpus, basic.gpus.count * Quantity::kOne);
    charge.add(dimensions_.number("gpus." + kind.gpu_type), basic.gpus.count * Quantity::kOne);
  }
  charge.add(Dimension::kCpus, basic.cpus.count);
  charge.add(Dimension::kMemory, basic.memory.count);
  for (std::size_t slot = Amounts::kFirstNamed; const std::string& name : policy_.node_resources()) {
    if (const std::int64_t count = amounts.of.at(slot++); count > 0)
      charge.add(dimensions_.number(name), count);
  }
  return charge;
}

void Shapes::add_cluster_wide(Charge& charge, const Quantities& resources) const {
  for (const auto& [name, amount] : resources) {
    if (amount.count > 0 && policy_.config().resources.contains(name))
      charge.add(dimensions_.number(name), amount.count);
  }
}

bool enough_nodes(const NodeIndex& nodes, const ShapeClass& shape, const Offers& offers, int Stock::* count) {
  std::vector<int> taken(offers.size() > 1 ? nodes.stocks().size() : 0);
  for (const int group : shape.choosiest_first) {
    int wanted = shape.shape->groups[group].nodes;
    for (const Offer* offer : offers[group]) {
      const int left = nodes.stocks()[offer->kind].*count - (taken.empty() ? 0 : taken[offer->kind]);
      const int used = std::min(wanted, left);
      if (!taken.empty()) taken[offer->kind] += used;
      wanted -= used;
    }
    if (wanted > 0) return false;
  }
  return true;
}

}  // namespace muster::sched
