#pragma once

#include <optional>
#include <span>

#include "sched/board.h"
#include "sched/timeline.h"

namespace muster::sched {

// A limit that stops a job.
struct Shortage {
  enum class Kind : std::uint8_t {
    kInUse,
    kHeld,       // There is enough, but it is kept for a job ahead.
    kTooSmall,   // Even if nothing else ran.
    kGuaranteed  // What is left is guaranteed to others, and the job can't be preempted.
  };

  Kind kind = Kind::kInUse;
  const Account* account = nullptr;
  Dimension dimension{};
  std::int64_t wanted = 0;
  std::int64_t bound = 0;
  JobId held_for{};
};

// With `ever`, as if nothing else ran or waited. O(limits on its path).
[[nodiscard]] std::optional<Shortage> shortage_for(const Board& board, const Charge& charge,
                                                   const Viewpoint& view, bool ever = false);

// What a job's limits let it use. A charge depends on the kind of node, by its GPU model and its default
// shares.
class Allowance {
 public:
  Allowance(Board& board, const Viewpoint& view, bool ever = false);

  [[nodiscard]] const Offers& offers() const { return narrowed_ ? *narrowed_ : job_.shape->offers; }
  [[nodiscard]] bool is_narrowed() const { return narrowed_.has_value(); }
  // Set if those offers can't hold the job.
  [[nodiscard]] const std::optional<Shortage>& shortage() const { return shortage_; }
  [[nodiscard]] const std::optional<Shortage>& narrowed_by() const { return mildest_; }

 private:
  const Waiter& job_;
  std::optional<Offers> narrowed_;
  std::optional<Shortage> shortage_;
  std::optional<Shortage> mildest_;
};

[[nodiscard]] Charge charge_of(const Waiter& job, std::span<const Spot> spots);
// If all its tasks were on the first kind of node that they are offered. Requires: each is offered one.
[[nodiscard]] Charge likely_charge(const Waiter& job, const Offers& offers);

// When enough of the account's jobs will have reached their limits.
[[nodiscard]] Instant end_of(const Shortage& shortage, Instant now);

}  // namespace muster::sched
