#include "sched/rights.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <ranges>
#include <span>

#include "model/prefetch.h"
#include "model/text.h"

namespace muster::sched {
namespace {

constexpr double kFarMore = 4;
// A gang that is stopped on a wrong guess must gather all its nodes anew, which can take as long as the job
// that displaced it. So the margin grows steeply with its nodes: by this power of their number.
constexpr double kGangCaution = 6;
// Time sharing stops an attempt only after this long, or ten times its grace: that bounds its rate and its
// cost.
constexpr Duration kTimeSlice = 10min;
constexpr int kRunThatRepaysAWait = 4;  // Times its length.

// A queue that is guaranteed none of what the job holds has borrowed it all. For the present, what it has
// only claimed does not count, since it may never get that.
bool is_borrowing(const Account& queue, const Charge& held, Outlook outlook) {
  bool named = false;
  for (const auto& [dimension, guaranteed] : queue.guarantee) {
    if (held[dimension] == 0) continue;
    const std::int64_t unsure = outlook == Outlook::kPresent ? queue.claimed[dimension] : 0;
    if (queue.settled(dimension) - unsure > guaranteed) return true;
    named = true;
  }
  return !named;
}

bool falls_below_guarantee(const Account& queue, const Charge& taken) {
  return std::ranges::any_of(queue.guarantee, [&](const Charge::Item& item) {
    return taken[item.dimension] > 0 && queue.settled(item.dimension) - taken[item.dimension] < item.count;
  });
}

// All that the victim has, unless it is elastic and can spare a node for each of the job's tasks.
Charge at_stake(const Running& victim, const Waiter& job) {
  if (victim.spare_nodes < job.shape->tasks) return victim.charge;
  const auto nodes = static_cast<int>(victim.nodes.size());
  const int lost = nodes - victim.spec->size_at_most(nodes - job.shape->tasks);
  Charge part;
  for (const auto& [dimension, count] : victim.charge) part.add(dimension, count / nodes * lost);
  return part;
}

bool outranks_any(const Account& leaf, int priority) {
  return leaf.preempts_by_priority && leaf.lowest_evictable.value_or(priority) < priority;
}

bool preempts_by_priority(const Waiter& job) { return outranks_any(job.path->leaf(), job.spec->priority); }

bool has_guarantee_left(const Account& queue, std::int64_t for_gpus) {
  return std::ranges::any_of(queue.guarantee, [&](const Charge::Item& item) {
    const std::int64_t least = item.dimension == Dimension::kGpus ? std::max<std::int64_t>(for_gpus, 1) : 1;
    return queue.used[item.dimension] + queue.claimed[item.dimension] + least <= item.count;
  });
}

bool shares_time(const Account& leaf) { return leaf.shares_time && leaf.lowest_evictable; }

bool is_to_be_near(const JobSpec& spec, const Running& other) {
  const auto is_drawn = [&](const Tie& tie) {
    return tie.kind == Tie::Kind::kNear && is_about_any(tie, other.spec->pods.members);
  };
  if (!spec.is_of_pods()) return spec.near == other.id;
  return std::ranges::any_of(spec.groups, [&](const TaskGroup& group) {
    return std::ranges::any_of(group.pod_rules.ties, is_drawn);
  });
}

double seconds(Duration time) { return std::chrono::duration<double>(time).count(); }

// What it has waited counts for it, as in line, until it has run for a good while. So a long job is not put
// off for ever.
double cost_of(const Board& board, Running& job) {
  if (board.now < job.cost_good_until) return job.cost;
  const Duration ran = board.now - job.start;
  Duration left = board.predictor.remaining(job.path->user->user, *job.spec, job.done_before + ran);
  if (job.spec->time) left = std::min(left, *job.spec->time - ran);
  const double share = board.accounts.dominant_share(
      job.charge[Dimension::kGpus], job.charge[Dimension::kCpus], job.charge[Dimension::kMemory]);
  const Duration owed = std::max<Duration>(job.waited - (ran / kRunThatRepaysAWait), 0s);
  job.cost = share * seconds(left) * std::exp2(-seconds(owed) / seconds(kWaitThatHalvesCost)) /
             std::pow(static_cast<double>(job.nodes.size()), kGangCaution);
  job.cost_good_until = board.now + std::max<Duration>(ran / 8, 1min);
  return job.cost;
}

}  // namespace

Instant safe_until(const Running& victim, Claim claim) {
  const Duration least = victim.leaf->queue->rules.min_runtime.value_or(0s);
  return victim.start + (claim == Claim::kTimeSharing
                             ? std::max({least, kTimeSlice, victim.spec->stop_grace() * 10})
                             : least);
}

bool fits_guarantee(const Account& queue, const Charge& charge, Outlook outlook) {
  bool named = false;
  for (const auto& [dimension, guaranteed] : queue.guarantee) {
    const std::int64_t wanted = charge[dimension];
    const std::int64_t staying = outlook == Outlook::kPresent ? queue.leaving[dimension] : 0;
    if (wanted > 0 && queue.settled(dimension) + staying + wanted > guaranteed) return false;
    named |= wanted > 0;
  }
  return named;
}

// From the leaf up, since a queue that is within its guarantee shields the job from all that are further off.
const Queue* lender_to(const Account& leaf, const Charge& charge,
                       const std::function<bool(const Account&)>& passes) {
  for (const Account* ours = &leaf; ours->parent != nullptr && !fits_guarantee(*ours, charge);
       ours = ours->parent) {
    for (const Account* sibling : ours->parent->children) {
      if (sibling != ours && !sibling->guarantee.empty() && (!passes || passes(*sibling)))
        return sibling->queue;
    }
  }
  return nullptr;
}

bool may_have_rights(const Board& board, const Waiter& job) {
  if (job.is_last) return false;
  if (board.policy->config().rebalance || preempts_by_priority(job) || shares_time(job.path->leaf()))
    return true;
  return std::ranges::any_of(
      job.path->queues, [&](const Account* queue) { return has_guarantee_left(*queue, job.shape->gpus); });
}

bool may_have_rights(const Board& board, const Account& leaf) { return most_gpus_to_claim(board, leaf) != 0; }

std::optional<std::int64_t> most_gpus_to_claim(const Board& board, const Account& leaf, int priority) {
  if (board.policy->config().rebalance || outranks_any(leaf, priority) || shares_time(leaf))
    return std::nullopt;
  std::int64_t most = 0;
  for (const Account* queue = &leaf; queue != nullptr; queue = queue->parent) {
    for (const auto& [dimension, guaranteed] : queue->guarantee) {
      const std::int64_t left = guaranteed - queue->used[dimension] - queue->claimed[dimension];
      if (left > 0 && dimension != Dimension::kGpus) return std::nullopt;
      most = std::max(most, left);
    }
  }
  return most;
}

double unsaved_work(const Running& job, Instant now) {
  Duration unsaved = std::max<Duration>(now - job.saved.value_or(job.start), 0s);
  // One that never reports is believed to keep to its interval.
  if (job.spec->checkpoint && !job.saved) unsaved %= *job.spec->checkpoint;
  return seconds(unsaved) * static_cast<double>(std::max<std::int64_t>(job.charge[Dimension::kGpus], 1)) /
         Quantity::kOne;
}

Rights::Rights(Board& board, const Waiter& job, Charge charge, Outlook outlook)
    : board_(board), job_(job), charge_(std::move(charge)), outlook_(outlook) {
  for (const Account* queue : job.path->queues) {
    guaranteed_.push_back(fits_guarantee(*queue, charge_, outlook));
    const double even = board.policy->config().rebalance && queue->parent != nullptr ? even_share(*queue) : 0;
    even_shares_.push_back(even > 0 && share_of(*queue, {}, 0) < even ? even : 0);
    crosses_branches_ |= guaranteed_.back() || even_shares_.back() > 0;
  }
}

double Rights::share_of(const Account& queue, const Charge& change, int times) const {
  const auto after = [&](Dimension dimension) {
    return queue.settled(dimension) + (change[dimension] * times);
  };
  return board_.accounts.dominant_share(after(Dimension::kGpus), after(Dimension::kCpus),
                                        after(Dimension::kMemory)) /
         queue.weight;
}

// What each would have for its weight, if what the siblings hold were spread over those that want any.
double Rights::even_share(const Account& ours) const {
  double held = 0;
  double weights = 0;
  for (const Account* sibling : ours.parent->children) {
    if (sibling != &ours && sibling->settled(Dimension::kJobs) == 0) continue;
    held += share_of(*sibling, {}, 0) * sibling->weight;
    weights += sibling->weight;
  }
  return held / weights;
}

Rights::Parting Rights::parting_from(const Account& leaf) const {
  const std::span<Account* const> ours = job_.path->queues;
  for (const Account* theirs = &leaf;; theirs = theirs->parent) {
    const auto common = std::ranges::find(ours, theirs->parent);
    if (common != ours.end())
      return {.depth = static_cast<std::size_t>(common - ours.begin()) + 1, .theirs = theirs};
  }
}

void Rights::gather(Account& leaf, std::size_t most, std::vector<Running*>& victims) const {
  if (!movable_ && !reach(leaf)) return;
  if (movable_ || &leaf != &job_.path->leaf() || preempts_by_priority(job_)) {
    for (const auto& [key, victim] : leaf.evictable | std::views::take(most)) prefetch(victim);
    for (const auto& [key, victim] : leaf.evictable | std::views::take(most)) {
      if (over(*victim)) victims.push_back(victim);
    }
    return;
  }
  // Time sharing is tried for many jobs in each pass, and most of them may evict few.
  if (std::exchange(leaf.by_cost_in_pass, board_.passes) != board_.passes) {
    leaf.by_cost.clear();
    most = std::max<std::size_t>(most, 512);
    for (const auto& [key, victim] : leaf.evictable | std::views::take(most))
      leaf.by_cost.emplace_back(cost_of(board_, *victim), victim);
  }
  for (const auto& [cost, victim] : leaf.by_cost) {
    if (cost > kFarMore * job_.cost && over(*victim)) victims.push_back(victim);
  }
}

bool Rights::reach_other_leaves() const { return movable_ || crosses_branches_; }

bool Rights::reach(const Account& leaf) const {
  if (&leaf == &job_.path->leaf()) return preempts_by_priority(job_) || shares_time(leaf);
  if (!leaf.lowest_evictable) return false;
  const auto [depth, theirs] = parting_from(leaf);
  return guaranteed_[depth] || (even_shares_[depth] > 0 && share_of(*theirs, {}, 0) > even_shares_[depth]);
}

std::optional<Claim> Rights::claim_on(Running& victim) const {
  if (victim.stopping || victim.is_shielded || !victim.is_preemptible) return std::nullopt;
  if (is_to_be_near(*job_.spec, victim)) return std::nullopt;  // It could then run nowhere.
  if (job_.start_by && board_.now + victim.spec->stop_grace() > *job_.start_by) return std::nullopt;
  if (movable_) return movable_(victim) ? std::optional(Claim::kMove) : std::nullopt;
  if (std::ranges::count(victim.yields_to, job_.id) > 0 && !would_win_back(victim)) return Claim::kFilling;
  if (job_.is_last || job_.spec->pods.never_evicts) return std::nullopt;
  if (victim.leaf == &job_.path->leaf()) return within_leaf(victim);
  return crosses_branches_ ? across_branches(victim) : std::nullopt;
}

std::optional<Claim> Rights::over(Running& victim) const {
  const std::optional<Claim> claim = claim_on(victim);
  if (!claim) return std::nullopt;
  const Instant until = safe_until(victim, *claim);
  board_.wake_by(until);
  return until <= board_.now ? claim : std::nullopt;
}

// A filler may have come within its guarantee since it started, or have a higher priority than its holder.
// Were it stopped, it would stop the holder in turn.
bool Rights::would_win_back(const Running& filler) const {
  if (!job_.spec->is_preemptible()) return false;
  const Account& leaf = *filler.leaf;
  if (&leaf == &job_.path->leaf()) return leaf.preempts_by_priority && filler.spec->priority > job_.priority;
  const auto [depth, theirs] = parting_from(leaf);
  return !guaranteed_[depth] && !is_borrowing(*theirs, filler.charge, Outlook::kOnceSettled);
}

std::optional<Claim> Rights::within_leaf(Running& victim) const {
  const Account& leaf = *victim.leaf;
  // If a job was evicted so that an interactive one need not be, it does not pass that on.
  if (job_.displaced_by && victim.spec->interactive) return std::nullopt;
  if (leaf.preempts_by_priority && victim.priority < job_.spec->priority) return Claim::kPriority;
  if (!leaf.shares_time) return std::nullopt;
  const bool is_peer = victim.spec->priority == job_.spec->priority && victim.spec->is_resumable();
  if (is_peer && cost_of(board_, victim) > kFarMore * job_.cost) return Claim::kTimeSharing;
  return std::nullopt;
}

std::optional<Claim> Rights::across_branches(const Running& victim) const {
  const auto [depth, theirs] = parting_from(*victim.leaf);
  if (!guaranteed_[depth] && even_shares_[depth] == 0) return std::nullopt;
  const std::span<Account* const> their_side = std::span(victim.path->queues).subspan(depth);
  if (!std::ranges::all_of(
          their_side, [&](const Account* queue) { return is_borrowing(*queue, victim.charge, outlook_); }))
    return std::nullopt;
  if (guaranteed_[depth]) return Claim::kReclaim;

  // Either would let the victim's side evict in return.
  const Charge lost = at_stake(victim, job_);
  if (victim.id == job_.displaced_by.unboxed() || falls_below_guarantee(*theirs, lost)) return std::nullopt;
  const bool keeps_order = share_of(*theirs, lost, -1) >= share_of(*job_.path->queues[depth], charge_, +1);
  return keeps_order && share_of(*theirs, {}, 0) > even_shares_[depth] ? std::optional(Claim::kRebalance)
                                                                       : std::nullopt;
}

std::string Rights::justify(Claim claim, const Running& victim) const {
  const std::string who = fmt::format("job {} of {}", muster::to_text(job_.id), job_.path->user->user);
  if (claim == Claim::kFilling) return fmt::format("it was using room held for {}, which can now start", who);
  if (claim == Claim::kMove) return fmt::format("it could run elsewhere, which let {} start", who);
  if (claim == Claim::kTimeSharing) return fmt::format("{} is expected to need far less GPU time", who);
  if (claim == Claim::kPriority)
    return fmt::format("{} has priority {}, above its {}", who, job_.spec->priority, victim.spec->priority);
  const auto [depth, theirs] = parting_from(*victim.leaf);
  const std::string& ours = job_.path->queues[depth]->queue->name();
  if (claim == Claim::kReclaim) {
    return fmt::format("queue '{}' had borrowed the room, and {} is within the guarantee of '{}'",
                       theirs->queue->name(), who, ours);
  }
  return fmt::format("queue '{}' was above its fair share, and '{}' with {} below its own",
                     theirs->queue->name(), ours, who);
}

}  // namespace muster::sched
