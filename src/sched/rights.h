#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "sched/board.h"

namespace muster::sched {

using Movable = std::function<bool(const Running&)>;

// Whether jobs that are leaving still count against the guarantee of the one that asks.
enum class Outlook : std::uint8_t { kPresent, kOnceSettled };

// Whom one waiting job may evict. The answers follow the plan in the making, through Account::leaving.
class Rights {
 public:
  Rights(Board& board, const Waiter& job, Charge charge, Outlook outlook = Outlook::kPresent);

  // From now on it may evict nobody, but have those moved that pass the test.
  void only_move(Movable movable) { movable_ = std::move(movable); }

  [[nodiscard]] bool reach_other_leaves() const;
  // Adds those that it may evict in that leaf, other than as its fillers, looking at up to `most`.
  void gather(Account& leaf, std::size_t most, std::vector<Running*>& victims) const;
  // By which right it may evict the victim, once that is old enough.
  [[nodiscard]] std::optional<Claim> claim_on(Running& victim) const;
  // By which right it may now. If the victim is only too young, this has the board woken when it no longer
  // is.
  [[nodiscard]] std::optional<Claim> over(Running& victim) const;
  [[nodiscard]] std::string justify(Claim claim, const Running& victim) const;

 private:
  // Where two paths part: the first queue that is only the job's, and the first that is only the other's.
  struct Parting {
    std::size_t depth = 0;
    const Account* theirs = nullptr;
  };

  [[nodiscard]] bool reach(const Account& leaf) const;
  [[nodiscard]] Parting parting_from(const Account& leaf) const;
  [[nodiscard]] bool would_win_back(const Running& filler) const;
  [[nodiscard]] std::optional<Claim> within_leaf(Running& victim) const;
  [[nodiscard]] std::optional<Claim> across_branches(const Running& victim) const;

  [[nodiscard]] double share_of(const Account& queue, const Charge& change, int times) const;
  [[nodiscard]] double even_share(const Account& ours) const;

  Board& board_;
  const Waiter& job_;
  Charge charge_;
  Outlook outlook_;
  Movable movable_;
  Few<bool, 8> guaranteed_;        // For each queue of its path, whether it fits in that one's guarantee.
  Few<double, 8> even_shares_;     // With `rebalance`, for each that is below its own; else 0.
  bool crosses_branches_ = false;  // By any of those.
};

// Until when an attempt can't be stopped by that right.
[[nodiscard]] Instant safe_until(const Running& victim, Claim claim);

// Whether it asks for something that the queue's guarantee names, and stays within all of that guarantee.
[[nodiscard]] bool fits_guarantee(const Account& queue, const Charge& charge,
                                  Outlook outlook = Outlook::kPresent);
// A quick test that errs towards yes, for passing over most jobs without a plan.
[[nodiscard]] bool may_have_rights(const Board& board, const Waiter& job);
// Likewise for all of a leaf's jobs.
[[nodiscard]] bool may_have_rights(const Board& board, const Account& leaf);

// The most GPUs, as a Quantity, that a job there of up to that priority can have and pass that test. Nothing
// if any number.
[[nodiscard]] std::optional<std::int64_t> most_gpus_to_claim(const Board& board, const Account& leaf,
                                                             int priority = INT_MAX);

// The work that stopping it would put at risk, in GPU-seconds. A job without GPUs counts for a thousandth of
// one.
[[nodiscard]] double unsaved_work(const Running& job, Instant now);

// The nearest queue that passes the test, of those whose guarantee would come before a job with that charge
// in that leaf.
[[nodiscard]] const Queue* lender_to(const Account& leaf, const Charge& charge,
                                     const std::function<bool(const Account&)>& passes = nullptr);

}  // namespace muster::sched
