#include "sched/reservation.h"

#include <algorithm>
#include <span>

#include "sched/placement.h"
#include "sched/quota.h"
#include "sched/rights.h"
#include "sched/timeline.h"
#include "sched/trial.h"

namespace muster::sched {
namespace {

constexpr int kSpareCandidates = 24;  // From each order of each kind, besides one for each task.

struct Candidate {
  Spot spot;
  Instant first_ready;
  Instant ready;  // Not before the start that is being tried.
  bool is_new = true;
};

class Planner {
 public:
  Planner(Board& board, const Waiter& job)
      : board_(board),
        job_(job),
        view_{.job = job,
              .now = board.now,
              .absent = board.yielding_to.contains(job.id) ? Viewpoint::Absent::kItsFillers
                                                           : Viewpoint::Absent::kNobody} {}

  std::optional<Promise> plan(const Offers& offers) {
    Trial without_fillers;
    if (view_.absent == Viewpoint::Absent::kItsFillers) {
      const Rights rights(board_, job_, likely_charge(job_, offers));
      for (const JobId id : board_.yielding_to.at(job_.id)) {
        Running& filler = board_.running.at(id);
        if (rights.claim_on(filler)) without_fillers.take({.job = &filler});
      }
    }
    std::vector<std::vector<Candidate>> candidates(offers.size());
    for (int group = 0; group < std::ssize(offers); ++group) {
      for (const Offer* offer : offers[group]) gather(group, *offer, candidates[group]);
    }
    // Each node's earliest time rises to the latest that is needed, until enough agree.
    Promise promise{.start = board_.now};
    while (true) {
      promise.spots.clear();
      const Instant tried = promise.start;
      for (const int group : job_.shape->choosiest_first) {
        if (!choose(candidates[group], job_.shape->shape->groups[group].nodes, tried, promise))
          return std::nullopt;
      }
      if (promise.start == tried) break;
    }
    promise.from = promise.start == kSomeDay ? not_before(promise.spots) : promise.start;
    promise.charge = charge_of(job_, promise.spots);
    return promise;
  }

 private:
  void gather(int group, const Offer& offer, std::vector<Candidate>& candidates) {
    const int tasks = job_.shape->tasks;
    std::vector<NodeSlot*> nodes = job_.reserved_before;
    // Nodes that others hold are looked at, but don't use up the count.
    const auto take = [&, left = tasks + kSpareCandidates](NodeSlot& node) mutable {
      nodes.push_back(&node);
      return !node.holds.empty() || --left > 0;
    };
    const auto take_from = [&](const auto& order, auto taker) {
      for (const auto& entry : order) {
        if (!taker(board_.nodes[std::get<int>(entry)])) break;
      }
    };
    const Stock& stock = board_.nodes.stocks()[offer.kind];
    take_from(stock.by_last_end, take);
    if (stock.expected > tasks + kSpareCandidates) {
      take_from(stock.by_first_end, take);
      board_.nodes.each_with_room(offer.kind, offer.demand, take);
      if (const auto fillers = board_.yielding_to.find(job_.id); fillers != board_.yielding_to.end()) {
        for (const JobId filler : fillers->second)
          std::ranges::copy(board_.running.at(filler).nodes, std::back_inserter(nodes));
      }
    }

    std::vector<NodeSlot*> before = job_.reserved_before;
    std::ranges::sort(before);
    std::ranges::sort(nodes, {}, &NodeSlot::number);
    nodes.erase(std::ranges::unique(nodes).begin(), nodes.end());
    for (NodeSlot* node : nodes) {
      if (node->kind != offer.kind || !node->is_expected()) continue;
      const Instant ready = earliest_on(*node, offer.demand, board_.now, view_);
      candidates.push_back({.spot = {.node = node, .group = group, .offer = &offer},
                            .first_ready = ready,
                            .ready = ready,
                            .is_new = !std::ranges::binary_search(before, node)});
    }
  }

  // Adds the group's best nodes for a start at `tried`, and raises the promise's start if they are not all
  // ready.
  bool choose(std::vector<Candidate>& all, int wanted, Instant tried, Promise& promise) const {
    const auto taken = std::ranges::partition(all, [&](const Candidate& candidate) {
      return std::ranges::count(promise.spots, candidate.spot.node, &Spot::node) == 0;
    });
    const std::span<Candidate> open(all.begin(), taken.begin());
    if (std::ssize(open) < wanted) return false;

    if (tried == kSomeDay) {
      pick_for_some_day(open, wanted);
    } else {
      for (Candidate& candidate : open) {
        if (candidate.ready >= tried) continue;
        const Spot& spot = candidate.spot;
        candidate.ready =
            spot.node->holds.empty() ? tried : earliest_on(*spot.node, spot.offer->demand, tried, view_);
      }
      // Of those that are ready, the ones that it had: backfill and later reservations were fitted around
      // them. Then the ones that free up last, which leaves the others to be used meanwhile.
      std::ranges::partial_sort(open, open.begin() + wanted, {}, [](const Candidate& candidate) {
        return std::tuple(candidate.ready, candidate.is_new, -candidate.first_ready.time_since_epoch(),
                          candidate.spot.node->free.basic(), candidate.spot.node->number);
      });
      promise.start = std::max(promise.start, open[wanted - 1].ready);
    }
    for (const Candidate& candidate : open.first(wanted)) promise.spots.push_back(candidate.spot);
    return true;
  }

  void pick_for_some_day(std::span<Candidate> open, int wanted) const {
    using Key = std::tuple<bool, std::size_t, Resources, Instant, int>;
    std::vector<std::pair<Key, Candidate>> ranked;
    ranked.reserve(open.size());
    for (const Candidate& candidate : open) {
      const NodeSlot& node = *candidate.spot.node;
      const Resources gap = candidate.spot.offer->demand.basic() - free_on(node, view_).basic();
      const Resources lacking{.gpus = std::max(gap.gpus, Gpus{}),
                              .cpus = std::max(gap.cpus, MilliCpus{}),
                              .memory = std::max(gap.memory, Bytes{})};
      ranked.emplace_back(Key(candidate.first_ready == kSomeDay, node.holds.size(), lacking,
                              candidate.first_ready, node.number),
                          candidate);
    }
    std::ranges::nth_element(ranked, ranked.begin() + wanted - 1, {}, &std::pair<Key, Candidate>::first);
    for (std::size_t at = 0; at < ranked.size(); ++at) open[at] = ranked[at].second;
  }

  // A job that waits for some day keeps what falls free from now on, unless it must first let another job
  // have one of its nodes, or a booking pass: until then there is nothing to keep.
  [[nodiscard]] Instant not_before(std::span<const Spot> spots) const {
    Instant from = board_.now;
    for (const Spot& spot : spots) {
      for (const Hold& hold : spot.node->holds) {
        Amounts rest = board_.nodes.stocks()[spot.node->kind].kind.capacity;
        rest -= hold.amounts;
        if (!view_.heeds(hold) || rest.covers(spot.offer->demand) ||
            hold.from >= later(board_.now, job_.length))
          continue;
        from = std::max(from, hold.booking != 0 ? hold.until : hold.from);
      }
    }
    return from;
  }

  Board& board_;
  const Waiter& job_;
  Viewpoint view_;
};

}  // namespace

std::optional<Promise> plan_reservation(Board& board, const Waiter& job, const Offers& offers) {
  return Planner(board, job).plan(offers);
}

bool keeps_room_idle(Board& board, const Waiter& job) {
  // With `shortest`, ageing sees to it that no job is overtaken for ever, so only room that is wanted counts.
  if (job.path->leaf().queue->order() != Order::kShortest) {
    const auto is_idle = [](const Spot& spot) {
      const Resources free = spot.node->free.basic();
      return spot.offer->demand.basic().gpus > Gpus{0} ? free.gpus > Gpus{0} : free.cpus > MilliCpus{0};
    };
    if (std::ranges::any_of(job.promise->spots, is_idle)) return true;
  }
  for (ShapeClass* each : board.shapes.all()) {
    ShapeClass& shape = *each;
    const auto has_room = [&](const Spot& spot) {
      return std::ranges::any_of(shape.storage, [&](const Offer& offer) {
        return offer.kind == spot.node->kind && spot.node->free.covers(offer.demand);
      });
    };
    if (shape.users == 0 || std::ranges::none_of(job.promise->spots, has_room)) continue;
    const Waiter other{.spec = job.spec, .shape = &shape};
    if (best_fit(board.nodes, shape.offers, {.job = other, .now = board.now, .turn = 0}, 1ms).whole())
      return true;
  }
  return false;
}

}  // namespace muster::sched
