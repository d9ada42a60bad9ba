#include "audit.h"

#include <gtest/gtest.h>

#include <algorithm>

namespace muster::testing {
namespace {

// The first queue of `leaf`, from the root down, that `other` is not in.
const Queue& side_of(const Queue& leaf, const Queue& other) {
  const Queue* side = &leaf;
  while (side->parent->parent != nullptr && !other.is_within(side->parent->name())) side = side->parent;
  return *side;
}

void check_node(const Placing& placing, const Node& node) {
  EXPECT_TRUE(std::ranges::includes(node.labels, placing.require));
  EXPECT_EQ(std::ranges::count(placing.exclude_nodes.names, node.name), 0);
  for (const std::string& taint : node.taints) EXPECT_GT(std::ranges::count(placing.tolerate, taint), 0);
}

std::string domain_of(const Node& node, const std::vector<std::string>& levels, const std::string& level) {
  std::string path;
  for (const std::string& each : levels) {
    path += "/" + (node.labels.contains(each) ? node.labels.at(each) : "only " + node.name);
    if (each == level) break;
  }
  return path;
}

// The nodes are in rank order.
void check_gang(const TaskGroup& group, const std::vector<NodePtr>& nodes,
                const std::vector<std::string>& levels) {
  const Placing& placing = group.placing;
  const std::size_t segment = placing.segment.value_or(nodes.size());
  std::set<std::string> spread_over;
  for (std::size_t rank = 0; rank < nodes.size(); ++rank) {
    const Node& node = *nodes[rank];
    check_node(placing, node);
    EXPECT_TRUE(placing.within.empty() ||
                domain_of(node, levels, placing.within) ==
                    domain_of(*nodes[rank - (rank % segment)], levels, placing.within));
    EXPECT_TRUE(placing.spread.empty() || spread_over.insert(domain_of(node, levels, placing.spread)).second);
    EXPECT_TRUE(group.gpus == MilliGpus{0} || placing.mix_gpu_types ||
                node.hardware.gpu_type == nodes[0]->hardware.gpu_type);
  }
}

}  // namespace

void Audit::add(Usage& usage, const Job& job) const {
  usage["jobs"] += Quantity::kOne;
  for (const Task& task : job.attempts.back().tasks) {
    const std::int64_t gpus = task.gpu_amount().count;
    usage["gpus"] += gpus;
    usage["gpus." + cluster_.find_node(task.node)->hardware.gpu_type] += gpus;
    usage["cpus"] += task.cpus.count;
    usage["memory"] += task.memory.count;
  }
  for (const TaskGroup& group : job.spec->groups) {
    for (const auto& [name, amount] : group.resources) {
      const std::int64_t nodes = group.min_nodes ? std::ssize(job.attempts.back().tasks) : *group.nodes;
      usage[name] += amount.count * (policy_.config().resources.contains(name) ? 1 : nodes);
    }
  }
}

// What a guarantee does not name is borrowed from the first.
bool Audit::was_borrowing(const Queue& queue, const Job& victim) const {
  Usage held;
  add(held, victim);
  Usage all = usage_in(queue);
  bool named = false;
  for (const auto& [resource, due] : queue.config->guarantee) {
    if (held[resource] > 0 && all[resource] > due.count) return true;
    named |= held[resource] > 0;
  }
  return !named;
}

Audit::Usage Audit::usage_in(const Queue& queue, const std::string& user) const {
  Usage usage;
  for (const auto& [id, job] : jobs_) {
    const Attempt* attempt = job.live_attempt();
    const bool is_beneath =
        attempt != nullptr && (queue.parent == nullptr || queue_of(job).is_within(queue.name()));
    if (!is_beneath || (!user.empty() && job.owner.name != user)) continue;
    add(usage, job);
  }
  return usage;
}

void Audit::check_usage() const {
  for (const QueueStatus& status : cluster_.queues(now_)) {
    Usage usage = usage_in(*policy_.find_queue(status.name));
    EXPECT_EQ(status.running * Quantity::kOne, usage["jobs"]) << status.name;
    for (const auto& [resource, amount] : status.used)
      EXPECT_EQ(amount.count, usage[resource]) << resource << " of " << status.name;
  }

  std::map<std::pair<std::string, std::string>, std::int64_t> on_nodes;
  for (const auto& [id, job] : jobs_) {
    if (job.live_attempt() == nullptr) continue;
    for (const Task& task : job.live_attempt()->tasks) {
      for (const auto& [name, amount] : job.spec->groups[task.group].resources) {
        if (policy_.config().resources.contains(name)) continue;
        const std::int64_t held = on_nodes[{task.node, name}] += amount.count;
        EXPECT_LE(held, cluster_.find_node(task.node)->hardware.resources.at(name).count) << task.node;
      }
    }
  }
}

void Audit::check_change(const Job& before, const Job& after) const {
  const Attempt* attempt = after.live_attempt();
  if (attempt == nullptr) return;
  SCOPED_TRACE("job " + to_text(after.id));
  const bool started = before.attempts.size() < after.attempts.size();
  if (started) {
    check_limits(after);
    check_access(after);
    check_conditions(after);
  }
  if (attempt->displaced && (started || !before.attempts.back().displaced)) check_eviction(after);
}

void Audit::check_limits(const Job& job) const {
  Usage taken;
  add(taken, job);
  for (const Queue* queue = &queue_of(job); queue != nullptr; queue = queue->parent) {
    Usage all = usage_in(*queue);
    // A new configuration may have left the queue above a limit on something that this job does not take.
    for (const auto& [resource, limit] : queue->config->limit)
      EXPECT_LE(taken[resource] > 0 ? all[resource] : 0, limit.count)
          << resource << " of '" << queue->name() << "'";
    Usage own = usage_in(*queue, job.owner.name);
    const UserLimit& limit = queue->config->user_limit;
    EXPECT_LE(taken["gpus"] > 0 ? own["gpus"] : 0, as_milli(limit.gpus.value_or(Gpus{INT_MAX})).count);
    EXPECT_LE(own["jobs"] / Quantity::kOne, limit.running.value_or(INT_MAX));
  }
}

void Audit::check_access(const Job& job) const {
  const JobSpec& spec = *job.spec;
  const Attempt& attempt = job.attempts.back();
  const Instant gone_by = std::min(
      spec.time && !attempt.suspended ? attempt.start + attempt.suspended_for + *spec.time + spec.stop_grace()
                                      : Instant::max(),
      attempt.leave_by.value_or(Instant::max()));
  for (const Task& task : attempt.tasks) {
    bool in_a_set = false;
    bool let_in = false;
    for (const NodeSet& set : policy_.config().node_sets) {
      if (std::ranges::count(set.nodes.names, task.node) == 0) continue;
      in_a_set = true;
      let_in |= (spec.node_set.empty() || spec.node_set == set.name) &&
                (set.allow.empty() || includes(set.allow, job.owner, queue_of(job))) &&
                spec.time.value_or(Duration::max()) <= set.max_time.value_or(Duration::max());
    }
    EXPECT_TRUE(in_a_set ? let_in : spec.node_set.empty()) << "the node sets keep it from " << task.node;

    for (const Booking& booking : cluster_.bookings()) {
      const auto takes_the_node = [&](const Booking::Part& part) {
        return part.node == task.node && !part.gpus;
      };
      if (includes(booking.open_to, job.owner, queue_of(job)) ||
          std::ranges::none_of(booking.parts, takes_the_node))
        continue;
      EXPECT_LE(gone_by, booking.start) << "it runs into the reservation " << booking.name;
    }
  }
}

void Audit::check_conditions(const Job& job) const {
  const std::vector<Task>& tasks = job.attempts.back().tasks;
  for (int group = 0; group < std::ssize(job.spec->groups); ++group) {
    std::vector<NodePtr> nodes;
    for (const Task& task : tasks) {
      if (task.group == group) nodes.push_back(cluster_.find_node(task.node));
    }
    check_gang(job.spec->groups[group], nodes, policy_.config().topology);
  }
  for (const auto& [id, other] : jobs_) {
    if (other.live_attempt() == nullptr || (job.spec->apart_from != id && other.spec->apart_from != job.id))
      continue;
    EXPECT_EQ(std::ranges::find_first_of(tasks, other.live_attempt()->tasks, {}, &Task::node, &Task::node),
              tasks.end())
        << "it is beside job " << to_text(id);
  }
}

void Audit::check_eviction(const Job& victim) const {
  const Attempt& attempt = victim.attempts.back();
  const Claim claim = attempt.displaced->claim;
  const Queue& theirs = queue_of(victim);
  if (claim == Claim::kSpot) {
    EXPECT_TRUE(victim.spec->spot);
    return;
  }
  EXPECT_TRUE(victim.spec->is_preemptible());
  if (claim == Claim::kFilling || claim == Claim::kBooking || claim == Claim::kTimeSharing ||
      claim == Claim::kMove || claim == Claim::kGrowth) {
    EXPECT_TRUE(victim.spec->is_resumable());
  }
  if (claim == Claim::kHealth) {
    EXPECT_TRUE(victim.spec->is_resumable());
    EXPECT_TRUE(std::ranges::any_of(attempt.tasks, [&](const Task& task) {
      return task.gpus.overlaps(cluster_.find_node(task.node)->ailing_gpus);
    }));
  }
  if (claim == Claim::kBooking || claim == Claim::kHealth || claim == Claim::kGrowth) return;
  EXPECT_GE(now_ - attempt.start, theirs.rules.min_runtime.value_or(0s));

  const Job& claimant = jobs_.at(attempt.displaced->by.value());
  const Queue& ours = queue_of(claimant);
  const int lead = claimant.spec->priority - victim.spec->priority;
  switch (claim) {
    case Claim::kFilling: EXPECT_GT(std::ranges::count(attempt.fills, claimant.id), 0); break;
    case Claim::kPriority:
      EXPECT_TRUE(&ours == &theirs && ours.rules.priority_preemption == true && lead > 0);
      break;
    case Claim::kTimeSharing:
      EXPECT_TRUE(&ours == &theirs && ours.rules.time_sharing == true && lead == 0);
      break;
    case Claim::kMove: EXPECT_TRUE(policy_.config().defragment); break;
    case Claim::kRebalance: EXPECT_TRUE(&ours != &theirs && policy_.config().rebalance); break;
    default:
      ASSERT_NE(&ours, &theirs);
      EXPECT_FALSE(side_of(ours, theirs).config->guarantee.empty());
      EXPECT_TRUE(was_borrowing(side_of(theirs, ours), victim));
  }
}

}  // namespace muster::testing
