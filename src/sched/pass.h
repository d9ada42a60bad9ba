#pragma once

#include <deque>
#include <map>
#include <optional>

#include "sched/board.h"
#include "sched/decision.h"
#include "sched/quota.h"

namespace muster::sched {

// One round of deciding, a job at a time.
//
// A pass that plans gives up all reservations and serves the jobs in order: each starts, claims room, or gets
// a reservation, until `reservation_depth` have one. Those after that start only where they delay none of
// them. A pass that does not plan leaves the promises as they are, and only uses the room that has come free.
class Pass {
 public:
  Pass(Board& board, bool plans);

  // Nothing when the pass is over. The decision must be carried out before the next call.
  [[nodiscard]] std::optional<Decision> step();
  [[nodiscard]] bool plans() const { return plans_; }

 private:
  enum class Phase : std::uint8_t { kPromised, kDisplacers, kInOrder };

  [[nodiscard]] Waiter* next_job();
  [[nodiscard]] Waiter* next_displacer(const Waiter& first);
  [[nodiscard]] Waiter* next_backfill();
  [[nodiscard]] const Marks* wanted_in(const Account& queue, int priority);
  [[nodiscard]] bool may_claim_in(const Account& queue) const;
  [[nodiscard]] bool may_claim(const Waiter& job) const;
  void update_reach();

  [[nodiscard]] Decision serve(Waiter& job);
  // Nothing if it is to be served as any other job.
  [[nodiscard]] std::optional<Decision> see_to_inputs(Waiter& job);
  [[nodiscard]] Decision keep_promise(Waiter& job);
  [[nodiscard]] std::optional<Start> try_start(Waiter& job, const Allowance& allowance, int turn);
  [[nodiscard]] std::optional<Evict> try_claim(Waiter& job, const std::optional<Promise>& reservation);
  void rest_after_failed_claim(const Waiter& job);
  void reserve_quota(Waiter& job, const Allowance& allowance);
  void finish();

  Board& board_;
  bool plans_;
  Phase phase_ = Phase::kPromised;
  std::deque<JobId> endangered_;
  std::deque<JobId> promised_;
  std::optional<JobId> last_grown_;  // Set once the line has been served.
  int reservations_left_ = 0;
  bool reach_is_stale_ = true;
  Marks fitting_;  // Of the shapes and lengths that are within reach.
  Marks wanted_;   // In the leaf that is being searched.
  std::map<std::int64_t, Marks> marks_by_gpus_;
  std::map<const Account*, int> failed_claims_;
  // The least cost at which a claim of that leaf, shape and priority has failed.
  std::map<std::tuple<const Account*, const ShapeClass*, int>, double> hopeless_;
};

}  // namespace muster::sched
