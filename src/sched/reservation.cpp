#include "sched/reservation.h"

#include <algorithm>
#include <span>

#include "sched/fit.h"
#include "sched/gathering.h"
#include "sched/quota.h"
#include "sched/rights.h"
#include "sched/seating.h"
#include "sched/timeline.h"
#include "sched/trial.h"

namespace muster::sched {
namespace {

constexpr int kSpareCandidates = 24;      // From each order of each kind, besides one for each task.
constexpr std::size_t kNeighbours = 256;  // In the domains of those, besides two for each task.

struct Candidate {
  Spot spot;
  Instant first_ready;
  Instant ready;  // Not before the start that is being tried.
  bool is_new = true;

  // Of those that are ready, the ones that the job had: backfill and later reservations were fitted around
  // them. Then the ones that free up last, which leaves the others to be used meanwhile.
  friend bool operator<(const Candidate& a, const Candidate& b) {
    return std::tie(a.ready, a.is_new, b.first_ready, a.spot.node->vacancy, a.spot.node->number) <
           std::tie(b.ready, b.is_new, a.first_ready, b.spot.node->vacancy, b.spot.node->number);
  }
};

// How far a node, or a gang of them, is from being ready at some day.
struct Distance {
  int without_end = 0;
  std::size_t holds = 0;
  Lack lack;
  Instant ready;

  friend auto operator<=>(const Distance&, const Distance&) = default;
  friend Distance operator+(const Distance& a, const Distance& b) {
    return {.without_end = a.without_end + b.without_end,
            .holds = a.holds + b.holds,
            .lack = {.gpus = a.lack.gpus + b.lack.gpus,
                     .cpus = a.lack.cpus + b.lack.cpus,
                     .memory = a.lack.memory + b.lack.memory},
            .ready = std::max(a.ready, b.ready)};
  }
};

class Planner {
 public:
  Planner(Board& board, const Waiter& job, bool thorough)
      : board_(board),
        job_(job),
        thorough_(thorough),
        view_{.job = job,
              .now = board.now,
              .absent = board.yielding_to.contains(job.id) ? Viewpoint::Absent::kTaken
                                                           : Viewpoint::Absent::kNobody} {}

  std::optional<Promise> plan(const Offers& offers) {
    Trial without_fillers;
    if (view_.absent == Viewpoint::Absent::kTaken) {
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
        if (!choose(candidates[group], group, tried, promise)) return std::nullopt;
      }
      if (promise.start == tried) break;
    }
    const auto leader = job_.spec->near ? board_.running.find(*job_.spec->near) : board_.running.end();
    if (leader != board_.running.end() && promise.start != kSomeDay && promise.start >= leader->second.end)
      return std::nullopt;
    promise.from = promise.start == kSomeDay ? not_before(promise.spots) : promise.start;
    promise.charge = charge_of(job_, promise.spots);
    return promise;
  }

 private:
  // Those that it had before come first. Some come more than once.
  [[nodiscard]] std::vector<NodeSlot*> likeliest(int group, const Offer& offer) const {
    const int tasks = job_.shape->tasks;
    std::vector<NodeSlot*> nodes = job_.reserved_before.value_or({});
    // Nodes that others hold are looked at, but don't use up the count.
    const auto take = [&, left = thorough_ ? INT_MAX : tasks + kSpareCandidates](NodeSlot& node) mutable {
      if (!node.suits(offer)) return Next::kNode;
      nodes.push_back(&node);
      return !node.holds.empty() || --left > 0 ? Next::kNode : Next::kStop;
    };
    const auto take_from = [&](const auto& order, auto taker) {
      for (const auto& entry : order) {
        if (taker(board_.nodes[std::get<int>(entry)]) == Next::kStop) break;
      }
    };
    board_.nodes.sort_by_ends();
    const Stock& stock = board_.nodes.stocks()[offer.kind];
    take_from(stock.by_last_end, take);
    if (thorough_ || stock.expected <= tasks + kSpareCandidates) return nodes;
    take_from(stock.by_first_end, take);
    board_.nodes.each_with_room(offer, take);
    if (const auto fillers = board_.yielding_to.find(job_.id); fillers != board_.yielding_to.end()) {
      for (const JobId filler : fillers->second)
        std::ranges::copy(board_.running.at(filler).nodes, std::back_inserter(nodes));
    }
    add_neighbours(board_.nodes, job_.shape->rules[group],
                   kNeighbours + (2 * static_cast<std::size_t>(tasks)), nodes);
    return nodes;
  }

  // A job cannot wait for the end of the one that it is to be near, nor keep room from another scheduler.
  [[nodiscard]] bool fits_beside_what_stays(const NodeSlot& node, const Offer& offer) const {
    if (!job_.spec->near && !node.traits->runs_pods) return true;
    Room room = node.empty_room();
    for (const Occupant& occupant : node.occupants) {
      if (occupant.job->id == job_.spec->near) room.take(occupant.use);
    }
    return has_place_for(room, offer);
  }

  void gather(int group, const Offer& offer, std::vector<Candidate>& candidates) {
    const std::vector<NodeSlot*> nodes = likeliest(group, offer);
    std::vector<bool> seen(board_.nodes.slots().size());
    candidates.reserve(candidates.size() + nodes.size());
    for (std::size_t at = 0; at < nodes.size(); ++at) {
      NodeSlot* node = nodes[at];
      if (seen[node->number]) continue;
      seen[node->number] = true;
      if (!node->suits(offer) || !node->is_expected() || !fits_beside_what_stays(*node, offer)) continue;
      Spot spot{.node = node, .group = group, .offer = &offer};
      const Instant ready = hasten(spot, board_.now, view_);
      candidates.push_back({.spot = spot,
                            .first_ready = ready,
                            .ready = ready,
                            .is_new = !job_.reserved_before || at >= job_.reserved_before->size()});
    }
  }

  [[nodiscard]] std::vector<Candidate> seats_on(std::span<const Candidate> nodes,
                                                const Seating& seating) const {
    std::vector<Candidate> seats;
    for (const Candidate& candidate : nodes) {
      const Room most = candidate.spot.node->empty_room();
      seating.each_seat(*candidate.spot.node, *candidate.spot.offer, [&](Spot spot) {
        if (!most.holds(spot.need(), {})) return false;
        const Instant ready = hasten(spot, board_.now, view_);
        seats.push_back({.spot = spot, .first_ready = ready, .ready = ready, .is_new = candidate.is_new});
        return true;
      });
    }
    return seats;
  }

  // Adds the group's best nodes for a start at `tried`, and raises the promise's start if they are not all
  // ready.
  bool choose(std::vector<Candidate>& all, int group, Instant tried, Promise& promise) const {
    const GangRules& rules = job_.shape->rules[group];
    const Seating seating(board_.nodes, *job_.shape, group, promise.spots);
    const auto taken = std::ranges::partition(
        all, [&](const Candidate& candidate) { return seating.is_open(*candidate.spot.node); });
    std::span<Candidate> open(all.begin(), taken.begin());
    std::vector<Candidate> seats;
    if (job_.shape->doubles_up) open = seats = seats_on(open, seating);
    if (tried == kSomeDay) return choose_for_some_day(open, rules, promise);

    for (Candidate& candidate : open) {
      if (candidate.ready < tried)
        candidate.ready = candidate.spot.node->holds.empty() ? tried : hasten(candidate.spot, tried, view_);
    }
    // Usually the first few make the gang.
    const auto first_few = open.begin() + std::min<std::ptrdiff_t>(rules.nodes, std::ssize(open));
    std::ranges::partial_sort(open, first_few, std::less{});
    Gathering gathering(rules);
    for (auto next = open.begin(); next != open.end(); ++next) {
      if (next == first_few) std::ranges::sort(next, open.end(), std::less{});
      if (!gathering.add(*next->spot.node, *next->spot.offer)) continue;
      promise.start = std::max(promise.start, next->ready);
      for (const int member : gathering.gang()) promise.spots.push_back(open[member].spot);
      return true;
    }
    return false;
  }

  bool choose_for_some_day(std::span<const Candidate> open, const GangRules& rules, Promise& promise) const {
    std::vector<std::pair<Distance, Spot>> options;
    options.reserve(open.size());
    for (const Candidate& candidate : open) {
      const Spot& spot = candidate.spot;
      options.emplace_back(Distance{.without_end = candidate.first_ready == kSomeDay ? 1 : 0,
                                    .holds = spot.node->holds.size(),
                                    .lack = room_on(*spot.node, view_).lack(spot.need(), spot.piece),
                                    .ready = candidate.first_ready},
                           spot);
    }
    const std::vector<Spot> gang = cheapest_gang(rules, std::move(options));
    promise.spots.insert(promise.spots.end(), gang.begin(), gang.end());
    return !gang.empty();
  }

  // A job that waits for some day keeps what falls free from now on, unless it must first let another job
  // have one of its nodes, or a booking pass: until then there is nothing to keep.
  [[nodiscard]] Instant not_before(std::span<const Spot> spots) const {
    Instant from = board_.now;
    for (const Spot& spot : spots) {
      for (const Hold& hold : spot.node->holds) {
        Room rest = spot.node->empty_room();
        rest.take(hold.use);
        if (!view_.heeds(hold) || rest.holds(spot.need(), spot.piece) ||
            hold.from >= later(board_.now, job_.length))
          continue;
        from = std::max(from, hold.booking != 0 ? hold.until : hold.from);
      }
    }
    return from;
  }

  Board& board_;
  const Waiter& job_;
  bool thorough_;  // It looks at every node, and not only at the likeliest.
  Viewpoint view_;
};

}  // namespace

std::optional<Promise> plan_reservation(Board& board, const Waiter& job, const Offers& offers) {
  std::optional<Promise> promise = Planner(board, job, /*thorough=*/false).plan(offers);
  const bool may_have_missed_some = job.shape->is_particular || job.shape->shape->is_of_pods;
  return promise || !may_have_missed_some ? promise : Planner(board, job, /*thorough=*/true).plan(offers);
}

bool keeps_room_idle(Board& board, const Waiter& job) {
  // With `shortest`, ageing sees to it that no job is overtaken for ever, so only room that is wanted counts.
  if (job.path->leaf().queue->order() != Order::kShortest) {
    const auto is_idle = [](const Spot& spot) {
      const Vacancy& free = spot.node->vacancy;
      return spot.offer->gpus() > GpuShare{0} ? free.gpus > GpuShare{0} : free.cpus > MilliCpus{0};
    };
    if (std::ranges::any_of(job.promise->spots, is_idle)) return true;
  }
  for (ShapeClass* each : board.shapes.all()) {
    ShapeClass& shape = *each;
    const auto has_room = [&](const Spot& spot) {
      return std::ranges::any_of(shape.storage, [&](const Offer& offer) {
        return spot.node->suits(offer) && has_place_for(spot.node->room, offer);
      });
    };
    if (shape.users == 0 || std::ranges::none_of(job.promise->spots, has_room)) continue;
    const Waiter other{.spec = job.spec, .shape = &shape};
    if (find_room(board.nodes, shape.offers, {.job = other, .now = board.now, .turn = 0}, 1ms).whole())
      return true;
  }
  return false;
}

}  // namespace muster::sched
