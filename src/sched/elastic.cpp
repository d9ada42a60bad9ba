#include "sched/elastic.h"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "model/text.h"
#include "sched/inputs.h"
#include "sched/moving.h"
#include "sched/quota.h"
#include "sched/trial.h"
#include "sched/variant.h"

namespace muster::sched {
namespace {

constexpr Duration kCooldown = 5min;

Shape with_nodes(const Waiter& job, int nodes) {
  Shape shape = *job.shape->shape;
  shape.groups[0].nodes = nodes;
  return shape;
}

const Offer* offer_on(const Waiter& job, const NodeSlot& node) {
  const std::vector<const Offer*>& offers = job.shape->offers[0];
  const auto offer = std::ranges::find(offers, node.kind, &Offer::kind);
  return offer == offers.end() ? nullptr : *offer;
}

// A quick test that errs towards yes, since it is made in each plan.
bool has_idle_nodes(Board& board, const Viewpoint& view, const Running& running) {
  int wanted = running.spec->resize_step();
  for (const Offer* offer : view.job.shape->offers[0]) {
    board.nodes.each_with_room(*offer, [&](NodeSlot& node) {
      const bool is_own = std::ranges::count(node.occupants, &running, &Occupant::job) > 0;
      if (!is_own && window_at({.node = &node, .offer = offer}, view) >= view.job.length) --wanted;
      return wanted > 0 ? Next::kNode : Next::kStop;
    });
  }
  return wanted <= 0;
}

std::optional<std::vector<Spot>> room_to_grow(Board& board, const Waiter& job, Running& running) {
  if (!has_idle_nodes(board, {.job = job, .now = board.now}, running)) return std::nullopt;
  Trial gone;  // For its quota.
  gone.take({.job = &running});
  const Vacated vacated(board, running);
  return largest_room(board, {.job = job, .now = board.now, .absent = Viewpoint::Absent::kVictims},
                      static_cast<int>(running.nodes.size()), *running.spec->groups[0].nodes);
}

// Those of its nodes that it can have again, in whole segments and steps, and within its limits.
std::vector<Spot> what_is_left(const Board& board, const Viewpoint& view, const Running& running) {
  const JobSpec& spec = *running.spec;
  const std::size_t segment = spec.groups[0].placing.segment.value_or(1);
  std::vector<Spot> spots;
  for (std::size_t first = 0; first < running.nodes.size(); first += segment) {
    const std::size_t before = spots.size();
    for (NodeSlot* node : std::span(running.nodes).subspan(first, segment)) {
      const Spot spot{.node = node, .offer = offer_on(view.job, *node)};
      if (spot.offer != nullptr && !node->absence && window_at(spot, view) >= view.job.length)
        spots.push_back(spot);
    }
    if (spots.size() < before + segment) spots.resize(before);
  }
  spots.resize(spec.size_at_most(static_cast<int>(spots.size())));
  while (!spots.empty() && shortage_for(board, charge_of(view.job, spots), view))
    spots.resize(spec.size_at_most(static_cast<int>(spots.size()) - 1));
  return spots;
}

// Returns on how many nodes. Requires: it is stopping, or marked as taken.
int land_on_what_is_left(Board& board, const Running& running, int turn, std::vector<JobId> after) {
  if (running.spare_nodes == 0 || board.landings.contains(running.id)) return 0;
  const Probe mover(board, running);
  const Viewpoint view{.job = *mover,
                       .now = board.now,
                       .turn = turn,
                       .absent = Viewpoint::Absent::kVictims,
                       .filling = mover->shape->shape->fills};
  std::vector<Spot> spots = what_is_left(board, view, running);
  const auto nodes = static_cast<int>(spots.size());
  if (nodes == 0) return 0;

  // Its time limit begins anew, so it may be in the way of any reservation there.
  std::vector<JobId> fills;
  for (const Spot& spot : view.filling ? std::span<const Spot>(spots) : std::span<const Spot>()) {
    for (const Hold& hold : spot.node->holds) {
      const bool comes_first = hold.turn < turn || std::ranges::count(running.yields_to, hold.job) > 0;
      if (hold.turn >= 0 && hold.turn != Hold::kLastTurn && comes_first &&
          std::ranges::count(fills, hold.job) == 0)
        fills.push_back(hold.job);
    }
  }
  keep_landing(board, running.id,
               {.shape = mover->shape,
                .spots = std::move(spots),
                .after = std::move(after),
                .fills = std::move(fills)});
  return nodes;
}

}  // namespace

std::optional<std::vector<Spot>> largest_room(Board& board, const Viewpoint& view, int above, int most) {
  const int step = view.job.spec->resize_step();
  int fitting = 0;  // Steps.
  for (int too_many = ((most - above) / step) + 1; too_many - fitting > 1;) {
    const int steps = (fitting + too_many + 1) / 2;
    (Variant(board, view.job, with_nodes(view.job, above + (steps * step))).fits(view) ? fitting : too_many) =
        steps;
  }
  if (fitting == 0) return std::nullopt;
  return Variant(board, view.job, with_nodes(view.job, above + (fitting * step))).room(view);
}

std::vector<Spot> as_offered_to(const Waiter& job, std::vector<Spot> spots) {
  for (Spot& spot : spots) spot.offer = offer_on(job, *spot.node);
  return spots;
}

Instant end_of_cooldown(const Running& job) {
  return job.start + job.spec->resize_cooldown.value_or(kCooldown);
}

Decision try_growth(Board& board, JobId id) {
  if (!board.growable.contains(id) || board.stopping.contains(id) || board.followers.contains(id)) return {};
  Running& running = board.running.at(id);
  const Instant cool = end_of_cooldown(running);
  board.wake_by(cool);
  if (cool > board.now || is_fetching(board, id)) return {};

  const Probe mover(board, running);
  if (mover->shape->shape->has_inputs) {
    const Variant anywhere(board, *mover, wherever_inputs_could_go(board, *mover));
    const std::optional<std::vector<Spot>> spots = room_to_grow(board, *anywhere, running);
    if (!spots) return {};
    if (std::optional<Stage> stage = stage_at(board, *mover, *spots)) return std::move(*stage);
  }
  std::optional<std::vector<Spot>> spots = room_to_grow(board, *mover, running);
  if (!spots) return {};
  const auto nodes = static_cast<int>(spots->size());
  keep_landing(board, id, {.shape = mover->shape, .spots = as_offered_to(*mover, std::move(*spots))});
  const std::string text =
      fmt::format("there was idle room for {}", counted(nodes - std::ssize(running.nodes), "more node"));
  return Evict{.victims = {{.job = id, .why = {.claim = Claim::kGrowth, .text = text, .nodes = nodes}}}};
}

void shrink_where_possible(Board& board, Evict& eviction) {
  Trial gone;
  std::vector<JobId> all;
  for (const Victim& victim : eviction.victims)
    gone.take({.job = &board.running.at(all.emplace_back(victim.job))});
  for (Victim& victim : eviction.victims) {
    if (const int nodes = land_on_what_is_left(board, board.running.at(victim.job), Hold::kLastTurn, all);
        nodes > 0)
      victim.why.nodes = nodes;
  }
}

// The reservations on its nodes were made behind it, and a failure does not put them ahead.
void keep_what_is_left(Board& board, JobId id) {
  land_on_what_is_left(board, board.running.at(id), /*turn=*/0, {});
}

}  // namespace muster::sched
