#include "sched/shape.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <limits>

#include "model/digest.h"
#include "model/text.h"

namespace muster::sched {
namespace {

std::uint64_t digest_of(const Shape& shape) {
  Digest digest;
  digest.add(shape.fills);
  for (const GroupShape& group : shape.groups) {
    digest.add(group.nodes).add(group.gpus_per_node.count).add(group.placing.within);
    digest.add(group.cpus.value_or(MilliCpus{}).count).add(group.memory.value_or(Bytes{}).count);
  }
  return digest.value();
}

std::string describe_gpus(const GroupShape& group) {
  std::string noun = group.gpu_type.empty() ? "GPU" : joined(group.gpu_type, " or ") + " GPU";
  const std::string least =
      group.placing.min_gpu_memory ? " of at least " + rounded(*group.placing.min_gpu_memory) : "";
  if (!group.mig.empty()) return fmt::format("a {} instance of one {}{}", group.mig, noun, least);
  if (group.gpu_memory) return fmt::format("{} of one {}{}", rounded(*group.gpu_memory), noun, least);
  if (is_fraction(group.gpus_per_node))
    return fmt::format("{} of one {}{}", muster::to_text(group.gpus_per_node), noun, least);
  return counted(whole_gpus(group.gpus_per_node).count, noun) + least;
}

std::string describe(const GroupShape& group, bool is_of_pods) {
  std::vector<std::string> needs;
  if (group.has_gpus()) needs.push_back(describe_gpus(group));
  if (group.cpus > MilliCpus{0} || needs.empty())
    needs.push_back(amount_of("cpus", {group.cpus.value_or(kOneCpu).count}));
  if (group.memory && (*group.memory > Bytes{0} || !is_of_pods))
    needs.push_back(rounded(*group.memory) + " of memory");
  for (const auto& [name, amount] : group.resources) {
    if (!is_of_pods || name != kPodsResource) needs.push_back(amount_of(name, amount));
  }
  std::vector<std::string> phrases = conditions_of(group.placing);
  for (const Alternatives& each : group.selectors)
    phrases.push_back("on nodes with " + muster::to_text(each));
  if (is_of_pods && group.nodes > 1 && !group.stacks) phrases.emplace_back("no two on one node");
  for (const Bond& bond : group.bonds) {
    const auto is_its_own = [&](const Bond& other) { return !other.is_anothers && other.tie == bond.tie; };
    if (!bond.is_anothers) {
      phrases.push_back(muster::to_text(bond.tie));
    } else if (std::ranges::none_of(group.bonds, is_its_own)) {
      phrases.push_back("away from pods that are to be " + muster::to_text(bond.tie));
    }
  }
  phrases.insert(phrases.begin(),
                 fmt::format("{} with {}{}", counted(group.nodes, is_of_pods ? "pod" : "node"), listed(needs),
                             group.nodes > 1 ? " each" : ""));
  return joined(phrases, ", ");
}

// In whole mebibytes, which keeps the product far from overflow and the figures readable.
Bytes memory_share(Bytes memory, std::int64_t part, std::int64_t whole) {
  return kMebibyte * std::max<std::int64_t>(1, memory.count / kMebibyte.count * part / whole);
}

bool is_open_to(const NodeKind& kind, const Shape& shape) {
  return kind.runs_pods == shape.is_of_pods && (!kind.only_user || kind.only_user == shape.user) &&
         (kind.sets == 0 ? shape.outside_sets : (kind.sets & shape.sets) != 0) &&
         (kind.pool == 0 ? shape.outside_pools : (kind.pool & shape.pools) != 0);
}

bool is_acceptable(const NodeKind& kind, const GroupShape& group) {
  // An H100 of 80G reports 79.6G.
  const Bytes nominal = kGibibyte * ((kind.gpu_memory + kGibibyte - Bytes{1}).count / kGibibyte.count);
  return (group.gpu_type.empty() || std::ranges::count(group.gpu_type, kind.gpu_type) > 0) &&
         nominal >= group.placing.min_gpu_memory.value_or(Bytes{}) &&
         tolerates(group.placing.tolerate, kind.taints) && kind.capacity.basic().cpus > MilliCpus{0};
}

// Those that would do for a task that takes a part of a GPU.
std::vector<Piece> pieces_on(const NodeKind& kind, const GroupShape& group) {
  std::vector<Piece> pieces;
  for (const NodeKind::Instance& instance : kind.instances) {
    if (instance.profile == group.mig) pieces.push_back(instance.piece);
  }
  if (!group.mig.empty() || group.gpu_memory.value_or(Bytes{}) > kind.gpu_memory) return pieces;
  // Rounded down, so that sizes that add up to a card's fit on it. That gives away some bytes, at most.
  const GpuShare share =
      group.gpu_memory ? GpuShare{static_cast<std::int64_t>(static_cast<__int128_t>(group.gpu_memory->count) *
                                                            kWholeGpu.count / kind.gpu_memory.count)}
                       : kWholeGpu / kOneGpu.count * group.gpus_per_node.count;
  for (const int card : kind.usable.indices())
    pieces.push_back({.share = std::max(share, GpuShare{1}), .card = card});
  return pieces;
}

// With the share of the node that goes with its GPUs, or else with its CPUs, for what it does not state.
Resources basic_demand(const NodeKind& kind, const GroupShape& group, GpuShare gpus) {
  const Resources capacity = kind.capacity.basic();
  if (gpus == GpuShare{0}) {
    const MilliCpus cpus = group.cpus.value_or(std::min(kOneCpu, capacity.cpus));
    return {.cpus = cpus,
            .memory = group.memory.value_or(
                memory_share(capacity.memory, std::min(cpus, capacity.cpus).count, capacity.cpus.count))};
  }
  constexpr std::int64_t kToMillionths = 1000;
  const std::int64_t part = gpus.count / kToMillionths;
  const std::int64_t whole =
      kWholeGpu.count / kToMillionths * std::max<std::int64_t>((kind.working.size() + kind.ailing).count, 1);
  return {.gpus = whole_gpus(group.gpus_per_node),
          .cpus = group.cpus.value_or(std::max(MilliCpus{1}, capacity.cpus * std::min(part, whole) / whole)),
          .memory = group.memory.value_or(memory_share(capacity.memory, std::min(part, whole), whole))};
}

std::vector<std::string> sorted(std::vector<std::string> names) {
  std::ranges::sort(names);
  return names;
}

// Both lists are in order.
void narrow_to(NodeFilter& filter, const std::vector<std::string>& names) {
  const std::vector<std::string> before = filter.only.value_or(names);
  std::ranges::set_intersection(names, before, std::back_inserter(filter.only.emplace()));
}

NodeFilter filter_for(const GroupShape& group, const Shape& shape) {
  const Placing& placing = group.placing;
  NodeFilter filter{.labels = placing.require,
                    .only = shape.affinity.only,
                    .selectors = group.selectors,
                    .bonds = group.bonds};
  std::ranges::set_union(sorted(placing.exclude_nodes.names), shape.affinity.except,
                         std::back_inserter(filter.except));
  if (!placing.on_nodes.empty()) narrow_to(filter, sorted(placing.on_nodes.names));
  if (shape.only_on) narrow_to(filter, *shape.only_on);
  return filter;
}

GangRules rules_for(const GroupShape& group, const Topology& topology) {
  GangRules rules{.nodes = group.nodes, .stacks = group.stacks && group.nodes > 1};
  if (group.nodes == 1) return rules;
  rules.within = topology.level_named(group.placing.within);
  rules.spread = topology.level_named(group.placing.spread);
  if (rules.within) rules.segment = group.placing.segment.value_or(group.nodes);
  return rules;
}

}  // namespace

GroupShape shape_of(const TaskGroup& group, int nodes) {
  return {.nodes = nodes,
          .gpus_per_node = group.gpus / nodes,
          .cpus = group.cpus,
          .memory = group.memory,
          .gpu_memory = group.gpu_memory,
          .mig = group.mig,
          .gpu_type = group.gpu_type,
          .resources = group.resources,
          .placing = group.placing,
          .selectors = group.pod_rules.nodes,
          .stacks = group.pod_rules.stack};
}

std::vector<GroupShape> group_shapes(const JobSpec& spec) {
  std::vector<GroupShape> groups;
  groups.reserve(spec.groups.size());
  for (const TaskGroup& group : spec.groups) {
    GroupShape& shape = groups.emplace_back(shape_of(group, group.nodes.value_or(1)));
    shape.nodes = group.min_nodes.value_or(shape.nodes);
  }
  return groups;
}

std::string to_text(const Shape& shape) {
  std::vector<std::string> groups;
  groups.reserve(shape.groups.size());
  for (const GroupShape& group : shape.groups) groups.push_back(describe(group, shape.is_of_pods));
  return joined(groups, ", plus ");
}

ShapeClass& Shapes::acquire(Shape shape) {
  const std::uint64_t digest = digest_of(shape);
  const auto [entry, added] = classes_.try_emplace({digest, std::move(shape)});
  ShapeClass& found = entry->second;
  ++found.users;
  if (!added) return found;

  all_.push_back(&found);
  found.shape = &entry->first.second;
  const std::vector<GroupShape>& groups = found.shape->groups;
  found.offers.resize(groups.size());
  found.once.add(Dimension::kJobs, Quantity::kOne);
  for (int index = 0; const GroupShape& group : groups) {
    found.choosiest_first.push_back(index++);
    add_cluster_wide(found.once, group.resources);
    found.tasks += group.nodes;
    found.gpus += group.gpus_per_node.count * group.nodes;
    const GangRules& rules = found.rules.emplace_back(rules_for(group, nodes_.topology()));
    found.is_particular |= rules.within || rules.spread || !filter_for(group, *found.shape).empty() ||
                           found.shape->in_one_domain;
    found.doubles_up |= rules.stacks || (found.shape->shares_nodes && groups.size() > 1);
  }
  update_offers(found);
  return found;
}

void Shapes::drop_unused() {
  if (std::erase_if(all_, [](const ShapeClass* shape) { return shape->users == 0; }) > 0)
    std::erase_if(classes_, [](const auto& entry) { return entry.second.users == 0; });
}

void Shapes::update_offers() {
  for (ShapeClass* shape : all_) update_offers(*shape);
}

void Shapes::update_offers(ShapeClass& shape) {
  for (; shape.kinds_seen < nodes_.stocks().size(); ++shape.kinds_seen) {
    for (std::size_t group = 0; group < shape.offers.size(); ++group) {
      if (std::optional<Offer> offer = offer_on(shape.kinds_seen, *shape.shape, shape.shape->groups[group]))
        shape.offers[group].push_back(&shape.storage.emplace_back(std::move(*offer)));
    }
  }
  if (!shape.storage.empty())
    shape.least_gpus = std::ranges::min_element(shape.storage, {}, &Offer::gpus)->gpus();
  std::ranges::sort(shape.choosiest_first, std::greater{}, [&](int index) {
    const GroupShape& group = shape.shape->groups[index];
    const std::vector<const Offer*>& offers = shape.offers[index];
    std::int64_t suitable = 0;
    for (const Offer* offer : offers) suitable += nodes_.stocks()[offer->kind].total;
    if (!offers.empty() && offers.front()->selection)
      suitable = std::min(suitable, std::ssize(offers.front()->selection->members));
    return std::tuple(-suitable, shape.rules[index].segment, group.has_gpus(), group.gpus_per_node,
                      group.cpus, group.memory, -index);
  });
}

std::optional<Offer> Shapes::offer_on(KindIndex index, const Shape& shape, const GroupShape& group) const {
  const NodeKind& kind = nodes_.stocks()[index].kind;
  // The configuration may have dropped a resource or a level since the job was accepted.
  const auto is_declared = [&](const auto& wanted) { return policy_.sample_of(wanted.first).has_value(); };
  const auto is_known = [&](const std::string& level) {
    return level.empty() || nodes_.topology().level_named(level);
  };
  if (!is_open_to(kind, shape) || !is_acceptable(kind, group) ||
      !std::ranges::all_of(group.resources, is_declared) || !is_known(group.placing.within) ||
      !is_known(group.placing.spread))
    return std::nullopt;

  Offer offer{.kind = index};
  offer.demand.of[0] = whole_gpus(group.gpus_per_node).count;
  if (group.has_gpus() && offer.demand.of[0] == 0) {
    offer.pieces = pieces_on(kind, group);
    if (offer.pieces.empty()) return std::nullopt;
  }
  offer.demand = with_named(basic_demand(kind, group, offer.gpus()), group.resources);
  if (!kind.capacity.covers(offer.demand)) return std::nullopt;
  if (group.placing.exclusive) offer.demand = with_named(kind.capacity.basic(), group.resources);

  offer.selection = nodes_.select(filter_for(group, shape));
  std::string model = group.has_gpus() && !group.placing.mix_gpu_types ? "gpus." + kind.gpu_type : "";
  // Rented nodes are far from all others.
  if (const Pool* pool = kind.pool == 0 ? nullptr : &policy_.config().pools[std::countr_zero(kind.pool)];
      pool != nullptr && pool->is_rented()) {
    model += " in " + pool->name;
    offer.price = std::max(pool->price, std::numeric_limits<double>::min());
  }
  if (group.nodes > 1 && !model.empty()) offer.model = static_cast<int>(dimensions_.number(model));
  offer.charge = charge_on(kind, offer.demand, offer.pieces.empty() ? GpuShare{} : offer.gpus());
  return offer;
}

Amounts Shapes::with_named(const Resources& basic, const Quantities& resources) const {
  Amounts amounts = Amounts::from(basic);
  for (std::size_t slot = Amounts::kFirstNamed; const std::string& name : policy_.node_resources()) {
    const auto given = resources.find(name);
    amounts.of.at(slot++) = given == resources.end() ? 0 : given->second.count;
  }
  return amounts;
}

Charge Shapes::charge_on(const NodeKind& kind, const Amounts& amounts, GpuShare share) const {
  Charge charge;
  const Resources basic = amounts.basic();
  if (const MilliGpus gpus = as_milli(basic.gpus) + as_milli(share); gpus > MilliGpus{0}) {
    charge.add(Dimension::kGpus, gpus.count);
    charge.add(dimensions_.number("gpus." + kind.gpu_type), gpus.count);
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

}  // namespace muster::sched
