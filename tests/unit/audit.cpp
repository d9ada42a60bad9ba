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

}  // namespace

void Audit::add(Usage& usage, const Job& job) const {
  usage["jobs"] += Quantity::kOne;
  for (const Task& task : job.attempts.back().tasks) {
    const std::int64_t gpus = task.gpus.size().count * Quantity::kOne;
    usage["gpus"] += gpus;
    usage["gpus." + cluster_.find_node(task.node)->hardware.gpu_type] += gpus;
    usage["cpus"] += task.cpus.count;
    usage["memory"] += task.memory.count;
  }
  for (const TaskGroup& group : job.spec->groups) {
    for (const auto& [name, amount] : group.resources)
      usage[name] += amount.count * (policy_.config().resources.contains(name) ? 1 : *group.nodes);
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
  }
  if (attempt->displaced && (started || !before.attempts.back().displaced)) check_eviction(after);
}

void Audit::check_limits(const Job& job) const {
  for (const Queue* queue = &queue_of(job); queue != nullptr; queue = queue->parent) {
    Usage all = usage_in(*queue);
    for (const auto& [resource, limit] : queue->config->limit)
      EXPECT_LE(all[resource], limit.count) << resource << " of '" << queue->name() << "'";
    Usage own = usage_in(*queue, job.owner.name);
    const UserLimit& limit = queue->config->user_limit;
    EXPECT_LE(own["gpus"] / Quantity::kOne, limit.gpus.value_or(Gpus{INT_MAX}).count);
    EXPECT_LE(own["jobs"] / Quantity::kOne, limit.running.value_or(INT_MAX));
  }
}

void Audit::check_access(const Job& job) const {
  const JobSpec& spec = *job.spec;
  const Attempt& attempt = job.attempts.back();
  const Instant gone_by =
      std::min(spec.time ? attempt.start + *spec.time + spec.stop_grace() : Instant::max(),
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

void Audit::check_eviction(const Job& victim) const {
  const Attempt& attempt = victim.attempts.back();
  const Claim claim = attempt.displaced->claim;
  const Queue& theirs = queue_of(victim);
  EXPECT_TRUE(victim.spec->is_preemptible());
  if (claim == Claim::kFilling || claim == Claim::kBooking || claim == Claim::kTimeSharing) {
    EXPECT_TRUE(victim.spec->is_resumable());
  }
  if (claim == Claim::kBooking) return;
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
    case Claim::kRebalance: EXPECT_TRUE(&ours != &theirs && policy_.config().rebalance); break;
    default:
      ASSERT_NE(&ours, &theirs);
      EXPECT_FALSE(side_of(ours, theirs).config->guarantee.empty());
      EXPECT_TRUE(was_borrowing(side_of(theirs, ours), victim));
  }
}

}  // namespace muster::testing
