#include "sched/refusal.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <functional>
#include <set>

#include "model/text.h"
#include "sched/fit.h"
#include "sched/gathering.h"
#include "sched/seating.h"

namespace muster::sched {
namespace {

using Names = std::vector<std::string>;

// Each once, from the kinds that there are nodes of.
Names of_all_kinds(const Board& board, const std::function<Names(const NodeKind&)>& names_of) {
  Names all;
  for (const Stock& stock : board.nodes.stocks()) {
    for (const std::string& name : stock.total == 0 ? Names() : names_of(stock.kind)) {
      if (std::ranges::count(all, name) == 0) all.push_back(name);
    }
  }
  return all;
}

Names models_of(const NodeKind& kind) { return kind.has_gpus() ? Names{kind.gpu_type} : Names(); }

Names profiles_of(const NodeKind& kind) {
  Names names;
  for (const NodeKind::Instance& instance : kind.instances) names.push_back(instance.profile);
  return names;
}

std::string describe(const Board& board, const Stock& stock, const Shape& shape) {
  const NodeKind& kind = stock.kind;
  const Resources each = kind.capacity.basic();
  const auto asks_for_size = [](const GroupShape& group) {
    return group.gpu_memory || group.placing.min_gpu_memory;
  };
  Names has{each.gpus > Gpus{0} ? counted(each.gpus.count, kind.gpu_type + " GPU") : "no GPUs",
            amount_of("cpus", {each.cpus.count}), rounded(each.memory)};
  if (each.gpus > Gpus{0} && std::ranges::any_of(shape.groups, asks_for_size))
    has[0] += " of " + (kind.gpu_memory > Bytes{0} ? rounded(kind.gpu_memory) : "unknown size");
  if (kind.working != kind.usable)
    has.push_back(fmt::format("{} more for MIG", (kind.working - kind.usable).size().count));
  for (std::size_t slot = Amounts::kFirstNamed; const std::string& name : board.policy->node_resources()) {
    const Quantity amount{.count = kind.capacity.of.at(slot++),
                          .is_size = board.policy->sample_of(name)->is_size};
    if (amount.count > 0 && (name != kPodsResource || !kind.runs_pods))
      has.push_back(amount_of(name, amount));
  }
  std::string closed = kind.taints.empty() ? "" : "; tainted " + listed(kind.taints);
  if (kind.sets == 0 ? !shape.outside_sets : (kind.sets & shape.sets) == 0)
    closed = "; not open to this job, by the node sets";
  if (kind.pool != 0 && (kind.pool & shape.pools) == 0) {
    const Pool& pool = board.policy->config().pools[std::countr_zero(kind.pool)];
    closed = fmt::format("; in pool '{}', which is {}", pool.name,
                         pool.spot ? "for jobs with --spot that it allows" : "not open to this job");
  }
  if (kind.runs_pods != shape.is_of_pods) closed = kind.runs_pods ? "; only for pods" : "; not for pods";
  if (kind.only_user && kind.only_user != shape.user)
    closed = fmt::format("; without root, so only for uid {}", std::to_underlying(*kind.only_user));
  return joined(has, ", ") + closed;
}

std::string inventory(const Board& board, const Shape& shape) {
  // Kinds that differ in nothing that is said here are counted together.
  std::vector<std::pair<std::string, int>> counts;
  for (const Stock& stock : board.nodes.stocks()) {
    if (stock.total == 0) continue;
    const std::string text = describe(board, stock, shape);
    const auto known = std::ranges::find(counts, text, &std::pair<std::string, int>::first);
    (known == counts.end() ? counts.emplace_back(text, 0) : *known).second += stock.total;
  }
  Names kinds;
  kinds.reserve(counts.size());
  for (const auto& [text, nodes] : counts)
    kinds.push_back(fmt::format("{} ({})", counted(nodes, "node"), text));
  return kinds.empty() ? "no nodes" : listed(kinds);
}

// If it would fit with that change to each of its groups.
bool fits_with(Board& board, Shape shape, const std::function<void(Placing&)>& change) {
  for (GroupShape& group : shape.groups) change(group.placing);
  ShapeClass& changed = board.shapes.acquire(std::move(shape));
  Shapes::release(changed);
  return enough_nodes(board.nodes, changed, changed.offers, Counting::kAll);
}

std::string labels_in_use(Board& board, const Labels& wanted) {
  std::set<std::string, NameOrder> keys;
  std::set<std::string, NameOrder> pairs;
  for (const NodeSlot& node : board.nodes.slots()) {
    if (!node.record) continue;
    for (const auto& [key, value] : node.record->labels) {
      keys.insert(key);
      if (wanted.contains(key)) pairs.insert(fmt::format("{}={}", key, value));
    }
  }
  if (keys.empty()) return "no node has labels";
  return pairs.empty() ? "nodes have the labels " + listed(Names(keys.begin(), keys.end()))
                       : "nodes have " + listed(Names(pairs.begin(), pairs.end()));
}

// What the domains offer, if they are all that is in the way.
std::optional<std::string> domains_on_offer(Board& board, const ShapeClass& shape) {
  const auto anywhere = [](Placing& placing) {
    placing.within = placing.spread = "";
    placing.segment.reset();
  };
  if (!fits_with(board, *shape.shape, anywhere)) return std::nullopt;
  for (std::size_t group = 0; group < shape.rules.size(); ++group) {
    const GangRules& rules = shape.rules[group];
    const Placing& placing = shape.shape->groups[group].placing;
    Gathering gathering(rules);
    const Seating seating(board.nodes, shape, static_cast<int>(group), {});
    const auto add = [&](const Spot& spot) {
      gathering.add(*spot.node, *spot.offer);
      return true;
    };
    for (NodeSlot& node : board.nodes.slots()) {
      for (const Offer* offer : shape.offers[group]) {
        if (node.record && node.would_suit(*offer)) seating.each_seat(node, *offer, add);
      }
    }
    const int most = gathering.most_usable();
    if (most >= rules.nodes) continue;
    if (!rules.within) return fmt::format("there are such nodes in only {}", counted(most, placing.spread));
    if (rules.segment < rules.nodes) return fmt::format("only {} such nodes make whole segments", most);
    if (rules.stacks) return fmt::format("no {} has room for more than {}", placing.within, most);
    return fmt::format("no {} has more than {} such", placing.within, most);
  }
  return std::nullopt;
}

std::optional<std::string> way_around_conditions(Board& board, const Shape& shape) {
  if (fits_with(board, shape, [](Placing& placing) { placing.mix_gpu_types = true; }))
    return "a gang gets one model of GPU; if it can mix them, say so with --mix-gpu-types";
  const Names taints = of_all_kinds(board, [](const NodeKind& kind) { return kind.taints; });
  if (fits_with(board, shape, [&](Placing& placing) { placing.tolerate = taints; }))
    return "tainted nodes take only jobs that accept that with --tolerate";
  if (fits_with(board, shape, [](Placing& placing) { placing.require.clear(); })) {
    Labels wanted;
    for (const GroupShape& group : shape.groups)
      wanted.insert(group.placing.require.begin(), group.placing.require.end());
    return labels_in_use(board, wanted);
  }
  if (fits_with(board, shape, [](Placing& placing) { placing.on_nodes = placing.exclude_nodes = {}; }))
    return "allow it more nodes";
  return std::nullopt;
}

std::string way_forward(Board& board, const Shape& shape) {
  const Names models = of_all_kinds(board, models_of);
  Gpus largest;
  bool any_for_user = false;
  for (const Stock& stock : board.nodes.stocks()) {
    if (stock.total == 0) continue;
    any_for_user |= !stock.kind.only_user || stock.kind.only_user == shape.user;
    largest = std::max(largest, stock.kind.usable.size());
  }
  if (board.nodes.size() == 0)
    return "join one with the command that the server printed, or list it in the configuration";
  if (!any_for_user) return "an agent must run as root to serve several users";
  if (std::optional<std::string> way = way_around_conditions(board, shape)) return *way;
  if (std::ranges::any_of(board.policy->config().pools, &Pool::is_rented) && shape.groups.front().nodes > 1)
    return "a gang is on the site's own nodes or in one pool, so ask for no more than one of those has";
  for (const GroupShape& group : shape.groups) {
    if (group.has_gpus() && models.empty())
      return "to try GPU jobs without GPUs, declare some under `nodes` in the configuration";
    if (!group.gpu_type.empty() && std::ranges::find_first_of(group.gpu_type, models) == group.gpu_type.end())
      return "for gpu_type, " + suggest(group.gpu_type.front(), models);
    if (!group.mig.empty()) return "`muster nodes NODE` lists the MIG profiles of each";
    if (group.nodes > std::ssize(board.nodes) && group.has_gpus() && group.gpus_per_node < as_milli(largest))
      return "GPUs are split evenly over nodes, so choose a total that needs fewer of them";
    if (group.gpu_memory) return "gpu_memory is a part of one GPU, whose size must be found or declared";
    if (whole_gpus(group.gpus_per_node) > largest) {
      return fmt::format(
          "GPUs are split evenly over nodes, at most {} to each, and there are too few nodes for any such "
          "split",
          largest.count);
    }
  }
  return "ask for less; gpus is the total for the job, while cpus and memory are for each node";
}

}  // namespace

Result<> check_level(const Board& board, std::string_view field, const std::string& level) {
  const Topology& topology = board.nodes.topology();
  if (level.empty() || std::ranges::count(topology.levels(), level) > 0) return {};
  return fail(ErrorCode::kNeverFits, fmt::format("{}: there is no level {}", field, in_quotes(level)),
              topology.levels().empty() ? "the cluster has none; an administrator lists them under `topology`"
                                        : "the levels are " + listed(topology.levels(), limits::kLevels));
}

Result<> check_models(const Board& board, std::string_view field, const Names& models) {
  for (const std::string& model : models) {
    if (const Names known = of_all_kinds(board, models_of); std::ranges::count(known, model) == 0)
      return fail(ErrorCode::kNeverFits, fmt::format("{}: no node has {}", field, in_quotes(model)),
                  suggest(model, known));
  }
  return {};
}

Result<> check_names(const Board& board, const TaskGroup& group) {
  const Placing& placing = group.placing;
  MUSTER_TRY(check_level(board, "within", placing.within));
  MUSTER_TRY(check_level(board, "spread", placing.spread));
  for (const HostList* list : {&placing.on_nodes, &placing.exclude_nodes}) {
    const auto unknown = std::ranges::find(list->names, nullptr,
                                           [&](const std::string& name) { return board.nodes.find(name); });
    if (unknown != list->names.end())
      return fail(ErrorCode::kNeverFits, "there is no node " + in_quotes(*unknown),
                  "`muster nodes` lists them");
  }
  MUSTER_TRY(check_models(board, "prefer_gpu_type", placing.prefer_gpu_type));
  if (group.mig.empty()) return {};
  const Names profiles = of_all_kinds(board, profiles_of);
  if (std::ranges::count(profiles, group.mig) > 0) return {};
  return fail(
      ErrorCode::kNeverFits, "no node has the MIG profile " + in_quotes(group.mig),
      profiles.empty() ? "no node has MIG instances, or `mig: true`" : "there are " + listed(profiles, 32));
}

Error why_it_never_fits(Board& board, const ShapeClass& shape) {
  const std::optional<std::string> offered = domains_on_offer(board, shape);
  // Pods wait for nodes to come, where a submission is refused.
  if (shape.shape->is_of_pods) {
    return {.code = ErrorCode::kUnavailable,
            .message = fmt::format("no nodes would do, even if they were empty: it needs {}, and {}",
                                   to_text(*shape.shape),
                                   offered.value_or("the cluster has " + inventory(board, *shape.shape)))};
  }
  const std::string needs = "the job can never run: it needs " + to_text(*shape.shape);
  if (offered) {
    return {.code = ErrorCode::kNeverFits,
            .message = fmt::format("{}, and {}", needs, *offered),
            .hint =
                "ask for fewer nodes, another level or another segment; `muster nodes --topology` shows the "
                "domains"};
  }
  return {.code = ErrorCode::kNeverFits,
          .message = fmt::format("{}, and the cluster has {}", needs, inventory(board, *shape.shape)),
          .hint = way_forward(board, *shape.shape)};
}

}  // namespace muster::sched
