#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "model/ledger.h"
#include "model/policy.h"

namespace muster::control {

// A purse is a budget, or one user's part of one that is for each. Running attempts drain it at a rate, so
// the instant at which it runs out is known beforehand. It counts in integers, so a restart comes to the same
// one.
class Purses {
 public:
  using Key = std::pair<std::size_t, std::string>;  // The budget's position, and the user if it is for each.
  using Pledges = std::map<Key, double>;            // Money for jobs that have yet to start.

  Purses() = default;
  // `spent` is as of `now`. Follow with `begin` for each attempt that runs.
  Purses(std::shared_ptr<const Policy> policy, std::span<const Spending> spent, Instant now);

  void begin(const Job& job, Instant now);
  // Its live attempt was over at `at`, which may be a while ago.
  void end(const Job& job, Instant at, Instant now);
  // That task has ended, and given its room back ahead of the others.
  void free(const Job& job, const Task& task, Instant now);

  struct Change {
    BudgetState before = BudgetState::kOpen;
    BudgetStatus status;
  };
  // A state changes only in a review.
  [[nodiscard]] std::optional<Instant> next_review() const;
  [[nodiscard]] std::vector<Change> review(Instant now);

  // Of those that are near their end or at it, and that the job would draw on.
  [[nodiscard]] std::optional<BudgetStatus> gravest_for(const Job& job, Instant now) const;
  [[nodiscard]] std::vector<BudgetStatus> all(Instant now) const;

  // These three are about budgets in money that do more than warn.
  [[nodiscard]] bool has_no_money_for(const Job& job) const;
  // One that can't spare `cost` for the job, besides what is pledged and what runs for so long.
  [[nodiscard]] std::optional<BudgetStatus> short_of(const Job& job, double cost, Duration length,
                                                     const Pledges& pledges, Instant now) const;
  void pledge(const Job& job, double cost, Pledges& pledges) const;

 private:
  __extension__ using Wide = __int128;

  struct Purse {
    Wide rate = 0;   // Billionths of its unit in an hour.
    Wide spent = 0;  // The same times milliseconds, from the start of its term until `as_of`.
    Instant as_of;
    BudgetState state = BudgetState::kOpen;
    std::optional<Instant> due;
  };

  [[nodiscard]] const Budget& budget_of(const Key& key) const { return policy_->config().budgets[key.first]; }
  // By a queue's name, or by the path that it had.
  [[nodiscard]] std::vector<Key> keys_for(const std::string& queue, const std::string& user) const;
  [[nodiscard]] bool would_draw_on(const Budget& budget, const JobSpec& spec) const;
  [[nodiscard]] Wide weigh(const Budget& budget, const std::string& model, const std::string& pool, Wide gpus,
                           Wide cpus) const;
  [[nodiscard]] std::vector<Key> binding_money_for(const Job& job) const;
  [[nodiscard]] std::pair<Instant, Instant> term_of(const Budget& budget, Instant time) const;
  [[nodiscard]] Purse advanced(const Key& key, Purse purse, Instant now) const;
  [[nodiscard]] BudgetStatus status_of(const Key& key, Instant now) const;
  Purse& open(const Key& key, Instant now);
  void change_rate(const Job& job, const Holding& held, int sign, Instant from, Instant now);
  void set_due(const Key& key, std::optional<Instant> due);

  std::shared_ptr<const Policy> policy_;
  std::multimap<std::pair<std::string, std::string>, std::size_t> by_holder_;  // By queue and user.
  std::map<Key, Purse> purses_;
  std::set<std::pair<Instant, Key>> reviews_;
};

}  // namespace muster::control
