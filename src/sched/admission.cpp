#include "sched/admission.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "model/text.h"
#include "sched/explain.h"

namespace muster::sched {
namespace {

std::string describe(const Board& board, const Stock& stock, const Shape& shape) {
  const NodeKind& kind = stock.kind;
  const Resources each = kind.capacity.basic();
  std::vector<std::string> has{
      each.gpus > Gpus{0} ? counted(each.gpus.count, kind.gpu_type + " GPU") : "no GPUs",
      amount_of("cpus", {each.cpus.count}), rounded(each.memory)};
  for (std::size_t slot = Amounts::kFirstNamed; const std::string& name : board.policy->node_resources()) {
    const Quantity amount{.count = kind.capacity.of.at(slot++),
                          .is_size = board.policy->sample_of(name)->is_size};
    if (amount.count > 0) has.push_back(amount_of(name, amount));
  }
  std::string closed;
  if (kind.sets == 0 ? !shape.outside_sets : (kind.sets & shape.sets) == 0)
    closed = "; not open to this job, by the node sets";
  if (kind.only_user && kind.only_user != shape.user)
    closed = fmt::format("; without root, so only for uid {}", std::to_underlying(*kind.only_user));
  return fmt::format("{} ({}{})", counted(stock.total, "node"), joined(has, ", "), closed);
}

std::string inventory(const Board& board, const Shape& shape) {
  std::vector<std::string> kinds;
  for (const Stock& stock : board.nodes.stocks()) {
    if (stock.total > 0) kinds.push_back(describe(board, stock, shape));
  }
  return kinds.empty() ? "no nodes" : listed(kinds);
}

std::string way_forward(const Board& board, const Shape& shape) {
  std::set<std::string> models;
  Gpus largest;
  bool any_for_user = false;
  for (const Stock& stock : board.nodes.stocks()) {
    if (stock.total == 0) continue;
    any_for_user |= !stock.kind.only_user || stock.kind.only_user == shape.user;
    largest = std::max(largest, stock.kind.capacity.basic().gpus);
    if (stock.kind.capacity.basic().gpus > Gpus{0}) models.insert(stock.kind.gpu_type);
  }
  if (board.nodes.size() == 0)
    return "join one with the command that the server printed, or list it in the configuration";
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
      return fmt::format(
          "GPUs are split evenly over nodes, at most {} to each, and there are too few nodes for any such "
          "split",
          largest.count);
    }
  }
  return "ask for less; gpus is the total for the job, while cpus and memory are for each node";
}

Result<const NodeSet*> node_set_for(const Policy& policy, const JobSpec& spec, const User& owner,
                                    const Queue& queue) {
  if (spec.node_set.empty()) return nullptr;
  std::vector<std::string> names;
  for (const NodeSet& set : policy.config().node_sets) {
    names.push_back(set.name);
    if (set.name != spec.node_set) continue;
    if (set.allow.empty() || includes(set.allow, owner, queue)) return &set;
    return fail(ErrorCode::kForbidden, fmt::format("node set '{}' is not open to {} in queue '{}'", set.name,
                                                   owner.name, queue.name()));
  }
  return fail(ErrorCode::kInvalid, "there is no node set " + in_quotes(spec.node_set),
              suggest(spec.node_set, names));
}

Result<> settle_time(JobSpec& spec, const Queue& queue, const NodeSet* set) {
  const Duration set_allows = set == nullptr ? kForever : set->max_time.value_or(kForever);
  const Duration longest = std::min(queue.rules.max_time.value_or(kForever), set_allows);
  if (!spec.time) {
    const std::optional<Duration> usual =
        set != nullptr && set->default_time ? set->default_time : queue.rules.default_time;
    if (usual || longest != kForever) spec.time = std::min(usual.value_or(longest), longest);
  }
  if (spec.time.value_or(kForever) <= longest) return {};
  const std::string who = longest == set_allows ? fmt::format("node set '{}'", spec.node_set)
                                                : fmt::format("queue '{}'", queue.name());
  return fail(ErrorCode::kNeverFits, fmt::format("the job asks for {}, but {} allows at most {}",
                                                 muster::to_text(*spec.time), who, muster::to_text(longest)));
}

// A long grace would put off both the job's limit and anyone who may evict it.
Result<> settle_grace(JobSpec& spec, const Queue& queue) {
  const Duration usual = queue.rules.grace.value_or(0s);
  const Duration longest = std::max(usual, queue.rules.max_grace.value_or(1h));
  if (!spec.grace) spec.grace = queue.rules.grace.value_or(std::min(spec.stop_grace(), longest));
  if (spec.grace <= longest) return {};
  return fail(ErrorCode::kNeverFits,
              fmt::format("the job asks for a grace of {}, but queue '{}' allows at most {}",
                          muster::to_text(*spec.grace), queue.name(), muster::to_text(longest)),
              "an administrator can raise its max_grace");
}

Result<> check_resources(const Policy& policy, const Quantities& resources) {
  for (const auto& [name, amount] : resources) {
    const std::optional<Quantity> sample = policy.sample_of(name);
    if (!sample) {
      std::vector<std::string> names = policy.node_resources();
      for (const auto& [shared, total] : policy.config().resources) names.push_back(shared);
      return fail(ErrorCode::kNeverFits, "the cluster has no resource " + in_quotes(name),
                  suggest(name, names));
    }
    if (amount.count > 0 && sample->is_size != amount.is_size) {
      return fail(ErrorCode::kInvalid, fmt::format("{} is asked for as {}, but is declared like {}", name,
                                                   muster::to_text(amount), muster::to_text(*sample)));
    }
  }
  return {};
}

}  // namespace

// If no split fits, the first whose tasks would, for the refusal to show how many nodes it would take.
int fewest_nodes(Board& board, const JobSpec& spec, const TaskGroup& group, const User& owner) {
  const Queue* queue = board.policy->find_queue(spec.queue);
  if (group.gpus <= Gpus{1} || queue == nullptr) return 1;
  Shape split = shape_of(board, spec, owner, *queue);
  std::optional<int> nearest;
  for (std::int64_t each = std::min<std::int64_t>(group.gpus.count, GpuSet::kCapacity); each > 0; --each) {
    if (group.gpus.count % each != 0) continue;
    const auto nodes = static_cast<int>(group.gpus.count / each);
    split.groups = {{.nodes = nodes,
                     .gpus_per_node = {each},
                     .gpu_type = group.gpu_type,
                     .cpus = group.cpus,
                     .memory = group.memory,
                     .resources = group.resources}};
    ShapeClass& shape = board.shapes.acquire(split);
    Shapes::release(shape);
    if (enough_nodes(board.nodes, shape, shape.offers, &Stock::total)) return nodes;
    if (!nearest && !shape.offers.front().empty() && nodes <= limits::kNodes) nearest = nodes;
  }
  return nearest.value_or(1);
}

Result<> admit(Board& board, JobSpec& spec, const User& owner) {
  const Result<const Queue*> queue = board.policy->leaf_for(spec.queue, owner);
  MUSTER_TRY(queue);
  spec.queue = (*queue)->name();
  const Result<const NodeSet*> set = node_set_for(*board.policy, spec, owner, **queue);
  MUSTER_TRY(set);
  MUSTER_TRY(settle_time(spec, **queue, *set));
  MUSTER_TRY(settle_grace(spec, **queue));
  for (TaskGroup& group : spec.groups) {
    MUSTER_TRY(check_resources(*board.policy, group.resources));
    if (!group.nodes) group.nodes = fewest_nodes(board, spec, group, owner);
  }

  const std::shared_ptr<const JobSpec> borrowed(std::shared_ptr<void>(), &spec);
  const Probe job(board, Job{.spec = borrowed, .owner = owner});
  const Shape& shape = *job->shape->shape;
  if (!enough_nodes(board.nodes, *job->shape, job->shape->offers, &Stock::total)) {
    return fail(ErrorCode::kNeverFits,
                fmt::format("the job can never run: it needs {}, and the cluster has {}", to_text(shape),
                            inventory(board, shape)),
                way_forward(board, shape));
  }
  const Allowance allowance(board, {.job = *job, .now = board.now}, /*ever=*/true);
  if (!allowance.shortage()) return {};
  return fail(ErrorCode::kNeverFits, "the job can never run: " + to_text(board, *allowance.shortage()),
              "ask for less, or choose another queue");
}

}  // namespace muster::sched
