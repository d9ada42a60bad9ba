#include "sched/quota.h"

#include <algorithm>
#include <bit>
#include <ranges>

#include "sched/fit.h"

namespace muster::sched {
namespace {

std::int64_t returned_by(const Account& account, Dimension dimension, Instant time) {
  std::int64_t count = 0;
  for (const auto& [key, job] : account.by_end) {
    if (key.first > time) break;
    count += job->charge[dimension];
  }
  return count;
}

// The job ahead that would not find its quota if this one left only `spare` of it.
std::optional<JobId> wronged(const Account& account, Dimension dimension, std::int64_t spare,
                             const Viewpoint& view) {
  const Instant until = later(view.now, view.job.length);
  const auto binds = [&](const QuotaHold& hold) {
    return hold.dimension == dimension && hold.job != view.job.id && hold.from < until &&
           (hold.turn < view.turn || hold.turn == Hold::kClaimsTurn);
  };
  for (const QuotaHold& hold : account.holds | std::views::filter(binds)) {
    std::int64_t held = 0;
    for (const QuotaHold& other : account.holds)
      held += binds(other) && other.from <= hold.from ? other.count : 0;
    if (held <= spare) continue;
    const bool more_comes = hold.from > view.now && view.absent != Viewpoint::Absent::kVictims;
    if (!more_comes || held > spare + returned_by(account, dimension, hold.from)) return hold.job;
  }
  return std::nullopt;
}

// What no reclaiming could free beneath a queue: guarantees, and beyond them what can't be preempted.
std::int64_t committed(const Account& queue, Dimension dimension, const Path& path, std::int64_t more,
                       bool ever) {
  std::int64_t beneath = 0;
  if (queue.children.empty())
    beneath = (ever ? 0 : queue.pinned[dimension]) + (&queue == &path.leaf() ? more : 0);
  for (const Account* child : queue.children) {
    beneath += std::max(child->guarantee[dimension], committed(*child, dimension, path, more, ever));
  }
  return beneath;
}

// Machines that could be rented are no cover for a guarantee.
std::int64_t cluster_total(const Board& board, Dimension dimension, bool ever) {
  const std::string& name = board.dimensions.name(dimension);
  if (const auto shared = board.policy->config().resources.find(name);
      shared != board.policy->config().resources.end()) {
    return shared->second.count;
  }
  std::int64_t total = 0;
  for (const Stock& stock : board.nodes.stocks()) {
    const bool is_rented =
        stock.kind.pool != 0 && board.policy->config().pools[std::countr_zero(stock.kind.pool)].is_rented();
    total += board.shapes.charge_on(stock.kind, stock.kind.capacity)[dimension] *
             (is_rented && !ever ? stock.expected : stock.total);
  }
  return total;
}

std::optional<Shortage> borrows_for_good(const Board& board, const Path& path, const Charge& charge,
                                         bool ever) {
  for (const auto& [dimension, wanted] : charge) {
    if (dimension == Dimension::kJobs) continue;
    for (const Account* queue : path.queues) {
      const bool is_root = queue->parent == nullptr;
      if (queue->children.empty() || (!is_root && queue->limit.find(dimension) == nullptr)) continue;
      const std::int64_t promised = committed(*queue, dimension, path, 0, /*ever=*/true);
      if (promised == 0) continue;
      const std::int64_t before = committed(*queue, dimension, path, 0, ever);
      const std::int64_t after = committed(*queue, dimension, path, wanted, ever);
      const std::int64_t bound = is_root ? cluster_total(board, dimension, ever) : queue->limit[dimension];
      if (after == before || after <= bound) continue;
      return Shortage{.kind = Shortage::Kind::kGuaranteed,
                      .account = queue,
                      .dimension = dimension,
                      .wanted = wanted,
                      .bound = wanted - (after - std::max(bound, before))};
    }
  }
  return std::nullopt;
}

// With this group on that kind, and each other on the same if it can be.
Charge charge_with(const Waiter& job, std::size_t group, const Offer& offer) {
  Charge charge = job.shape->once;
  for (std::size_t each = 0; const std::vector<const Offer*>& offers : job.shape->offers) {
    const auto same = std::ranges::find(offers, offer.kind, &Offer::kind);
    const Offer& chosen = each == group ? offer : **(same == offers.end() ? offers.begin() : same);
    charge.add(chosen.charge, job.shape->shape->groups[each++].nodes);
  }
  return charge;
}

}  // namespace

std::optional<Shortage> shortage_for(const Board& board, const Charge& charge, const Viewpoint& view,
                                     bool ever) {
  std::optional<Shortage> found;
  for (const Account* account : view.job.path->all) {
    for (const auto& [dimension, limit] : account->limit) {
      Shortage shortage{
          .account = account, .dimension = dimension, .wanted = charge[dimension], .bound = limit};
      if (shortage.wanted > limit) {
        shortage.kind = Shortage::Kind::kTooSmall;
        return shortage;
      }
      if (ever || shortage.wanted == 0 || (found && found->kind == Shortage::Kind::kInUse)) continue;
      const std::int64_t gone = view.absent == Viewpoint::Absent::kVictims ? account->leaving[dimension] : 0;
      const std::int64_t spare = limit - account->used[dimension] + gone - shortage.wanted;
      if (spare < 0) {
        found = shortage;
      } else if (const std::optional<JobId> ahead =
                     found ? std::nullopt : wronged(*account, dimension, spare, view)) {
        shortage.kind = Shortage::Kind::kHeld;
        shortage.held_for = *ahead;
        found = shortage;
      }
    }
  }
  if (view.job.spec->is_preemptible()) return found;
  const std::optional<Shortage> pinned = borrows_for_good(board, *view.job.path, charge, ever);
  return pinned ? pinned : found;
}

Allowance::Allowance(Board& board, const Viewpoint& view, bool ever) : job_(view.job) {
  if (!job_.path->limited && job_.spec->is_preemptible()) return;
  Offers allowed(job_.shape->offers.size());
  for (std::size_t group = 0; group < allowed.size(); ++group) {
    for (const Offer* offer : job_.shape->offers[group]) {
      if (const Stock& stock = board.nodes.stocks()[offer->kind]; stock.total + stock.expected == 0) continue;
      const std::optional<Shortage> shortage =
          shortage_for(board, charge_with(job_, group, *offer), view, ever);
      if (!shortage) {
        allowed[group].push_back(offer);
      } else if (!mildest_ || shortage->kind < mildest_->kind) {
        mildest_ = shortage;
      }
    }
  }
  if (!mildest_) return;
  if (!enough_nodes(board.nodes, *job_.shape, allowed, ever ? Counting::kAll : Counting::kExpected))
    shortage_ = mildest_;
  narrowed_ = std::move(allowed);
}

Charge charge_of(const Waiter& job, std::span<const Spot> spots) {
  Charge charge = job.shape->once;
  for (const Spot& spot : spots) charge.add(spot.offer->charge);
  return charge;
}

Charge likely_charge(const Waiter& job, const Offers& offers) {
  Charge charge = job.shape->once;
  for (std::size_t group = 0; group < offers.size(); ++group)
    charge.add(offers[group].front()->charge, job.shape->shape->groups[group].nodes);
  return charge;
}

Instant end_of(const Shortage& shortage, Instant now) {
  std::int64_t excess = shortage.account->used[shortage.dimension] + shortage.wanted - shortage.bound;
  for (const auto& [key, job] : shortage.account->by_end) {
    excess -= job->charge[shortage.dimension];
    if (excess <= 0) return std::max(key.first, now);
  }
  return kSomeDay;
}

}  // namespace muster::sched
