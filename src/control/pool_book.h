#pragma once

#include <map>
#include <string>

#include "control/purses.h"
#include "control/review.h"
#include "model/pool.h"

namespace muster::control {

struct PoolBook {
  // A job whose nodes are starting.
  struct Prospect {
    std::string pool;
    int nodes = 0;
    Instant ready;
  };

  std::map<std::string, PoolHistory> histories;
  bool has_changed = false;  // Any of those.
  std::vector<Rental> just_over;
  bool is_closing = false;
  Review review;

  // As of the last review.
  std::map<JobId, Prospect> prospects;
  Purses::Pledges pledges;
  std::map<JobId, std::uint64_t>
      too_dear;  // The pools that each job can't pay for, beside those ahead of it.
  std::map<std::string, double> reclaim_rates;
  std::map<std::string, int> nodes_on;

  PoolHistory& edit(const std::string& pool) {
    has_changed = true;
    return histories.try_emplace(pool, PoolHistory{.pool = pool}).first->second;
  }
  [[nodiscard]] PoolHistory history_of(const std::string& pool) const {
    const auto found = histories.find(pool);
    return found == histories.end() ? PoolHistory{} : found->second;
  }
};

}  // namespace muster::control
