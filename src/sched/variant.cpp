#include "sched/variant.h"

#include <algorithm>
#include <utility>

#include "sched/fit.h"
#include "sched/placement.h"
#include "sched/quota.h"

namespace muster::sched {

Variant::Variant(Board& board, Waiter job, Shape shape) : board_(board), job_(std::move(job)) {
  job_.shape = &board.shapes.acquire(std::move(shape));
  job_.in_line = nullptr;
  job_.promise.reset();
}

Viewpoint Variant::as_seen(const Viewpoint& view) const {
  return {.job = job_,
          .now = view.now,
          .turn = view.turn,
          .absent = view.absent,
          .filling = view.filling,
          .fetching = view.fetching};
}

bool Variant::fits(const Viewpoint& view) const {
  const Viewpoint own = as_seen(view);
  const Allowance allowance(board_, own);
  return !allowance.shortage() && find_room(board_.nodes, allowance.offers(), own, job_.length).whole();
}

std::optional<std::vector<Spot>> Variant::room(const Viewpoint& view) const {
  const Viewpoint own = as_seen(view);
  const Allowance allowance(board_, own);
  if (allowance.shortage()) return std::nullopt;
  Fit fit = find_room(board_.nodes, allowance.offers(), own, job_.length);
  if (!fit.whole()) return std::nullopt;
  std::vector<Spot> spots = best_room(board_, allowance.offers(), own).value_or(std::move(fit.spots));
  if (shortage_for(board_, charge_of(job_, spots), own)) return std::nullopt;
  return spots;
}

std::optional<std::vector<Spot>> room_among(Board& board, const Viewpoint& view,
                                            std::vector<std::string> nodes) {
  Shape shape = *view.job.shape->shape;
  std::ranges::sort(nodes);
  shape.only_on = std::move(nodes);
  return Variant(board, view.job, std::move(shape)).room(view);
}

}  // namespace muster::sched
