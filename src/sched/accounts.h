#pragma once

#include <absl/container/btree_map.h>

#include <array>
#include <boost/unordered/unordered_flat_map.hpp>
#include <deque>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "model/learned.h"
#include "model/policy.h"
#include "sched/amounts.h"

namespace muster::sched {

struct Branch;
struct Running;

// A running total for each dimension.
class Tally {
 public:
  [[nodiscard]] std::int64_t operator[](Dimension dimension) const {
    return std::to_underlying(dimension) < counts_.size() ? counts_[std::to_underlying(dimension)] : 0;
  }
  void add(const Charge& charge, std::int64_t times) {
    for (const auto& [dimension, count] : charge) {
      const std::size_t at = std::to_underlying(dimension);
      if (at >= counts_.size()) counts_.resize(at + 1);
      counts_[at] += count * times;
    }
  }

 private:
  Few<std::int64_t, 5> counts_;
};

// Quota that is kept for a waiting job, from some time on.
struct QuotaHold {
  int turn = 0;
  JobId job{};
  Dimension dimension{};
  std::int64_t count = 0;
  Instant from;
};

// What a queue, or one user in a queue, holds and may hold.
struct Account {
  // A plan reads these of every queue, so they lie together.
  const Queue* queue = nullptr;
  Account* parent = nullptr;
  std::vector<Account*> children;  // Queues only.
  bool preempts_by_priority = false;
  bool shares_time = false;
  std::optional<int> lowest_evictable;  // The priority of the first in `evictable`.
  Charge guarantee;
  Tally used;
  Tally claimed;  // Besides, for jobs that wait only for their victims.

  Tally leaving;  // Of what is used, by jobs that are stopping, or that a plan in the making would stop.
  Tally pinned;   // Likewise, by jobs that can't be preempted.
  std::string user;
  Charge limit;
  double weight = 1;
  mutable Branch* in_line = nullptr;  // A queue's. Null only if no job waits beneath it.
  std::vector<QuotaHold> holds;
  absl::btree_map<std::pair<Instant, JobId>, Running*> by_end;  // Only if it has a limit.
  // Only in a leaf, and only jobs that may be preempted: the lowest priority and then the youngest first.
  absl::btree_map<std::tuple<int, Duration, JobId>, Running*> evictable;

  // For time sharing, the same with what each is expected to cost. Good for one pass.
  std::vector<std::pair<double, Running*>> by_cost;
  std::uint64_t by_cost_in_pass = 0;

  std::array<double, 3> past{};  // GPUs, CPUs and memory, held on average.
  Instant as_of;
  double share = 0;  // Its largest part of the cluster, present and past together, for its weight.
  bool below_guarantee = false;
  std::int64_t gpus_still_due = INT64_MAX;  // If its guarantee names GPUs as such.

  // What it will hold once the stops and starts that are under way are over.
  [[nodiscard]] std::int64_t settled(Dimension dimension) const {
    return used[dimension] - leaving[dimension] + claimed[dimension];
  }
};

// All the accounts that one user's jobs in one leaf are charged to.
struct Path {
  Few<Account*, 4> queues;  // From the root down.
  Account* user = nullptr;  // In the leaf.
  Few<Account*, 5> all;     // Those, and the user's wherever a queue above limits users.
  bool limited = false;

  [[nodiscard]] Account& leaf() const { return *queues.back(); }
};

// Usage and fair shares. A share is brought up to date when its account's allocation changes, and all of them
// by `refresh`; in between it stands still, so it can be a sort key.
class Accounts {
 public:
  Accounts(const Policy& policy, Dimensions& dimensions, const std::vector<PastUsage>& past, Instant now);

  // Keeps its address for good.
  [[nodiscard]] const Path& path(const Queue& leaf, const std::string& user, Instant now);
  [[nodiscard]] Account& of(const Queue& queue) { return accounts_[queue.index]; }
  [[nodiscard]] const std::vector<Account*>& leaves() const { return leaves_; }

  // `times` is 1 or -1.
  void charge(const Path& path, const Charge& charge, int times, Instant now);
  // O(accounts).
  void refresh(const Resources& capacity, Instant now);
  // The largest part of the cluster that these amounts are of any of its resources.
  [[nodiscard]] double dominant_share(std::int64_t gpus, std::int64_t cpus, std::int64_t memory) const;

  [[nodiscard]] std::array<double, 3> past_of(const Account& account, Instant now) const;
  [[nodiscard]] std::vector<PastUsage> past_usage(Instant now) const;

 private:
  Account& user_in(const Queue& queue, const std::string& user, Instant now);
  void accrue(Account& account, Instant now) const;
  void rate(Account& account) const;

  Duration half_life_;
  std::deque<Account> accounts_;  // The queues by their index, and then users.
  std::vector<Account*> leaves_;
  std::map<std::pair<int, std::string>, Account*> users_;
  std::deque<Path> paths_;
  boost::unordered_flat_map<std::pair<int, std::string>, const Path*> path_of_;
  std::array<double, 3> per_unit_{};  // One over the cluster's capacity.
};

}  // namespace muster::sched
