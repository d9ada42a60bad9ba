#include "sched/rehearsal.h"

#include <algorithm>
#include <ranges>

#include "sched/elastic.h"
#include "sched/fit.h"
#include "sched/inputs.h"
#include "sched/quota.h"
#include "sched/variant.h"

namespace muster::sched {
namespace {

// No job has either id.
constexpr JobId kSeated{UINT64_MAX};
constexpr JobId kFurther{UINT64_MAX - 1};

void drop_claims_of(JobId job, std::span<NodeSlot* const> nodes) {
  for (NodeSlot* node : nodes)
    std::erase_if(node->holds,
                  [&](const Hold& hold) { return hold.job == job && hold.turn == Hold::kClaimsTurn; });
}

void claim(NodeSlot& node, JobId job, const Use& use, Instant now) {
  node.holds.push_back({.turn = Hold::kClaimsTurn, .job = job, .use = use, .from = now, .until = kSomeDay});
}

void claim_kept_nodes(Board& board) {
  for (NodeSlot* node : board.kept_nodes)
    claim(*node, board.kept_for, {.amounts = node->traits->capacity}, board.now);
}

Shape as_wished(const Board& board, const Waiter& job, const Rehearsal::Wish& wish) {
  Shape shape = wherever_inputs_could_go(board, job);
  shape.pools &= ~wish.shut_pools;
  if (wish.nodes) shape.groups.front().nodes = *wish.nodes;
  if (wish.only_in != nullptr) {
    shape.pools &= board.policy->bit_of(*wish.only_in);
    shape.outside_pools = false;
  }
  std::ranges::copy(wish.except, std::back_inserter(shape.affinity.except));
  std::ranges::sort(shape.affinity.except);
  return shape;
}

bool could_use(const Waiter& job, const NodeSlot& node) {
  return std::ranges::any_of(job.shape->storage, [&](const Offer& offer) { return node.suits(offer); });
}

}  // namespace

struct Rehearsal::Switched {
  NodeSlot* node = nullptr;
  std::optional<Absence> before;
};

Rehearsal::Rehearsal(Board& board, std::span<const std::string> starting) : board_(board) {
  drop_claims_of(board.kept_for, board.kept_nodes);
  for (const std::string& name : starting) switch_on(*board.nodes.find(name));
}

Rehearsal::~Rehearsal() {
  for (const auto& [path, charge] : charged_) {
    for (Account* account : path->all) account->used.add(charge, -1);
  }
  drop_claims_of(kSeated, held_);
  switch_off_all_but(0, {});
  claim_kept_nodes(board_);
}

std::vector<std::vector<Rehearsal::Turn>> Rehearsal::line(std::size_t most) {
  std::vector<std::vector<Turn>> classes;
  // A reservation must not put a job ahead of one that has too few nodes on to get any.
  for (Waiter* job : board_.promised) {
    if (job->promise->kind == Promise::Kind::kClaim) {
      classes.push_back({{.job = job->id, .stands_for = job->stands_for}});
    } else {
      board_.line.add(*job);
    }
  }
  board_.line.begin_walk();
  for (std::size_t taken = 0; taken < most;) {
    const Waiter* first = board_.line.first({.accepts = [](Waiter&) { return true; }});
    if (first == nullptr) break;
    board_.line.pass_over(*first);
    // A class that can use no pool may be long, and must not hide those behind it.
    const std::size_t room = first->shape->shape->pools == 0 ? 1 : most - taken;
    std::vector<Turn>& turns = classes.emplace_back();
    for (auto job = first->in_line->jobs.begin(); job != first->in_line->jobs.end() && turns.size() < room;
         ++job)
      turns.push_back({.job = job->second->id, .stands_for = job->second->stands_for});
    taken += std::max<std::size_t>(turns.size() / 16, 1);
  }
  for (Waiter* job : board_.promised) {
    if (job->in_line != nullptr) board_.line.remove(*job);
  }
  return classes;
}

std::vector<JobId> Rehearsal::growable() const { return {board_.growable.begin(), board_.growable.end()}; }

Instant Rehearsal::may_grow_from(JobId job) const {
  return board_.followers.contains(job) ? kSomeDay : end_of_cooldown(board_.running.at(job));
}

// Its reservation is of nodes that are starting, and already keeps them.
std::optional<Rehearsal::Seats> Rehearsal::as_promised(JobId job) const {
  const auto waiter = board_.waiting.find(job);
  if (waiter == board_.waiting.end() || !waiter->second.promise) return std::nullopt;
  const Promise& promise = *waiter->second.promise;
  if (promise.kind == Promise::Kind::kQuota ||
      (promise.kind == Promise::Kind::kNodes && promise.start > board_.now))
    return std::nullopt;
  Seats seats;
  for (const Spot& spot : promise.spots) seats.nodes.push_back(spot.node->name);
  return seats;
}

Rehearsal::Seats Rehearsal::seat(const Job& job, const Wish& wish, std::span<const std::string> off,
                                 std::size_t most) {
  if (std::optional<Seats> promised = wish.is_itself ? as_promised(job.id) : std::nullopt) return *promised;
  const Probe probe(board_, job);
  Waiter seeker = *probe;
  if (!wish.is_itself) seeker.id = kFurther;
  const Variant variant(board_, std::move(seeker), as_wished(board_, *probe, wish));
  const Waiter& waiter = *variant;
  const auto known = board_.waiting.find(waiter.id);
  const bool has_turn = known != board_.waiting.end() && known->second.promise;
  int turn = has_turn ? known->second.promise->turn : Hold::kLastTurn;
  if (waiter.id == board_.kept_for && !board_.kept_nodes.empty()) turn = 0;
  const Viewpoint view{.job = waiter, .now = board_.now, .turn = turn};

  Seats seats{.lacks_nodes =
                  !enough_nodes(board_.nodes, *waiter.shape, waiter.shape->offers, Counting::kAvailable)};
  const std::size_t before = switched_.size();
  Fit fit = find_room(board_.nodes, waiter.shape->offers, view, waiter.length);
  for (auto next = off.begin(); !fit.whole() && next != off.end();) {
    for (int wanted = fit.missing; wanted > 0 && next != off.end(); ++next) {
      NodeSlot& node = *board_.nodes.find(*next);
      if (!node.absence || !could_use(waiter, node)) continue;
      switch_on(node);
      --wanted;
    }
    fit = find_room(board_.nodes, waiter.shape->offers, view, waiter.length);
  }
  const auto was_off = [&](const Spot& spot) {
    return std::ranges::count(switched_ | std::views::drop(before), spot.node, &Switched::node) > 0;
  };
  seats.is_over_limit = fit.whole() && shortage_for(board_, charge_of(waiter, fit.spots), view);
  if (!fit.whole() || seats.is_over_limit ||
      std::cmp_greater(std::ranges::count_if(fit.spots, was_off), most))
    fit.spots.clear();
  switch_off_all_but(before, fit.spots);
  for (const Spot& spot : fit.spots) seats.nodes.push_back(spot.node->name);
  for (const Switched& each : switched_ | std::views::drop(before)) seats.started.push_back(each.node->name);
  if (!fit.spots.empty()) take(waiter, fit.spots);
  return seats;
}

bool Rehearsal::could_ever_seat(const Job& job, const Wish& wish) {
  const Probe probe(board_, job);
  const Variant variant(board_, *probe, as_wished(board_, *probe, wish));
  const ShapeClass& shape = *(*variant).shape;
  return enough_nodes(board_.nodes, shape, shape.offers, Counting::kAll);
}

void Rehearsal::switch_on(NodeSlot& node) {
  switched_.push_back({.node = &node, .before = node.absence});
  board_.nodes.set_absence(node, std::nullopt);
}

void Rehearsal::switch_off_all_but(std::size_t first, std::span<const Spot> kept) {
  std::vector<Switched> still_on;
  for (Switched& each : switched_ | std::views::drop(first)) {
    if (std::ranges::count(kept, each.node, &Spot::node) > 0) {
      still_on.push_back(std::move(each));
    } else {
      board_.nodes.set_absence(*each.node, std::move(each.before));
    }
  }
  switched_.resize(first);
  std::ranges::move(still_on, std::back_inserter(switched_));
}

void Rehearsal::take(const Waiter& job, std::span<const Spot> spots) {
  for (const Spot& spot : spots) claim(*held_.emplace_back(spot.node), kSeated, spot.use(), board_.now);
  const Charge& charge = charged_.emplace_back(job.path, charge_of(job, spots)).second;
  for (Account* account : job.path->all) account->used.add(charge, +1);
}

bool keep_nodes(Board& board, JobId job, std::span<const std::string> nodes) {
  std::vector<NodeSlot*> slots(nodes.size());
  std::ranges::transform(nodes, slots.begin(),
                         [&](const std::string& name) { return board.nodes.find(name); });
  if (slots == board.kept_nodes && (slots.empty() || job == board.kept_for)) return false;
  drop_claims_of(board.kept_for, board.kept_nodes);
  board.kept_for = job;
  board.kept_nodes = std::move(slots);
  claim_kept_nodes(board);
  return true;
}

}  // namespace muster::sched
