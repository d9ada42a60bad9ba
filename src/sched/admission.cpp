#include "sched/admission.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "model/admission_rules.h"
#include "model/text.h"
#include "sched/explain.h"
#include "sched/fit.h"
#include "sched/refusal.h"

namespace muster::sched {
namespace {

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

// A queue's limit is the default, and the most that a job may ask for.
Result<> settle_stalling(JobSpec& spec, const Queue& queue) {
  const QueueRules& rules = queue.rules;
  if (rules.max_silence) spec.max_silence = std::min(spec.max_silence.value_or(kForever), *rules.max_silence);
  if (rules.max_idle) spec.max_idle = std::min(spec.max_idle.value_or(kForever), *rules.max_idle);
  if (spec.on_stall != OnStall::kWarn || (!rules.max_silence && !rules.max_idle)) return {};
  return fail(ErrorCode::kForbidden,
              fmt::format("queue '{}' lets no job stay once it has stalled", queue.name()),
              "choose restart or stop for on_stall");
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

std::int64_t most_gpus_on_a_node(const Board& board) {
  Gpus most;
  for (const Stock& stock : board.nodes.stocks()) most = std::max(most, stock.kind.usable.size());
  return most.count;
}

// The group alone on that many nodes, wherever they are. It lasts until the next pass is over.
const ShapeClass& split_of(Board& board, Shape shape, const TaskGroup& group, int nodes) {
  shape.groups = {shape_of(group, nodes)};
  shape.groups[0].placing.within = shape.groups[0].placing.spread = "";
  shape.groups[0].placing.segment.reset();
  ShapeClass& split = board.shapes.acquire(std::move(shape));
  Shapes::release(split);
  return split;
}

}  // namespace

// If no split fits, the first whose tasks would, for the refusal to show how many nodes it would take.
int fewest_nodes(Board& board, const JobSpec& spec, const TaskGroup& group, const User& owner) {
  const Queue* queue = board.policy->find_queue(spec.queue);
  const std::int64_t gpus = whole_gpus(group.gpus).count;
  if (gpus <= 1 || queue == nullptr) return 1;
  std::optional<int> nearest;
  for (std::int64_t each = std::min<std::int64_t>(gpus, most_gpus_on_a_node(board)); each > 0; --each) {
    if (gpus % each != 0) continue;
    const auto nodes = static_cast<int>(gpus / each);
    const ShapeClass& shape = split_of(board, shape_of(board, spec, owner, *queue), group, nodes);
    if (enough_nodes(board.nodes, shape, shape.offers, Counting::kAll)) return nodes;
    if (!nearest && !shape.offers.front().empty() && nodes <= limits::kNodes) nearest = nodes;
  }
  return nearest.value_or(1);
}

std::vector<std::string> surprises(Board& board, const JobSpec& spec, const User& owner) {
  std::vector<std::string> warnings;
  for (const TaskGroup& group : spec.groups) {
    const std::int64_t gpus = whole_gpus(group.gpus).count;
    const int nodes = group.nodes.value_or(1);
    if (const Result<> known = check_models(board, "gpu_type", group.gpu_type); !known)
      warnings.push_back(to_text(known.error()));
    if (nodes == 1 || gpus == 0 || spec.is_of_pods() || nodes != fewest_nodes(board, spec, group, owner))
      continue;
    // The next larger total that would be on fewer nodes, with less than one node's GPUs more.
    TaskGroup larger = group;
    for (std::int64_t total = gpus + 1; total < gpus + most_gpus_on_a_node(board); ++total) {
      larger.gpus = kOneGpu * total;
      const int fewer = fewest_nodes(board, spec, larger, owner);
      const ShapeClass& shape =
          split_of(board, shape_of(board, spec, owner, *board.policy->find_queue(spec.queue)), larger, fewer);
      if (fewer >= nodes || !enough_nodes(board.nodes, shape, shape.offers, Counting::kAll)) continue;
      warnings.push_back(
          fmt::format("{} GPUs split evenly only over {} nodes, {} on each; {} would fit on {}", gpus, nodes,
                      gpus / nodes, total, fewer));
      break;
    }
  }
  return warnings;
}

Result<> admit(Board& board, JobSpec& spec, const User& owner) {
  const Result<const Queue*> queue = board.policy->leaf_for(spec.queue, owner);
  MUSTER_TRY(queue);
  spec.queue = (*queue)->name();
  const Result<const NodeSet*> set = node_set_for(*board.policy, spec, owner, **queue);
  MUSTER_TRY(set);
  MUSTER_TRY(apply_rules(*board.policy, spec, owner, **queue));
  MUSTER_TRY(settle_time(spec, **queue, *set));
  MUSTER_TRY(validate_deadline(spec));
  MUSTER_TRY(settle_grace(spec, **queue));
  MUSTER_TRY(settle_stalling(spec, **queue));
  for (TaskGroup& group : spec.groups) {
    MUSTER_TRY(check_resources(*board.policy, group.resources));
    MUSTER_TRY(check_names(board, group));
    if (!group.nodes) group.nodes = fewest_nodes(board, spec, group, owner);
    MUSTER_TRY(validate(group.placing, group.nodes));
  }
  MUSTER_TRY(validate_elasticity(spec));
  MUSTER_TRY(check_level(board, "affinity_level", spec.affinity_level));
  MUSTER_TRY(check_caps(*board.policy, spec, owner, **queue));

  const std::shared_ptr<const JobSpec> borrowed(std::shared_ptr<void>(), &spec);
  const Probe job(board, Job{.spec = borrowed, .owner = owner});
  if (!enough_nodes(board.nodes, *job->shape, job->shape->offers, Counting::kAll))
    return std::unexpected(why_it_never_fits(board, *job->shape));
  const Allowance allowance(board, {.job = *job, .now = board.now}, /*ever=*/true);
  if (!allowance.shortage()) return {};
  return fail(ErrorCode::kNeverFits, "the job can never run: " + to_text(board, *allowance.shortage()),
              "ask for less, or choose another queue");
}

}  // namespace muster::sched
