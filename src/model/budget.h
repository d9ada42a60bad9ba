#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/calendar.h"

namespace muster {

// For an hour, in the site's currency. The keys are a quota's: gpus, gpus.MODEL and cpus.
struct Prices {
  std::string currency;
  std::map<std::string, double> hourly;

  struct Rates {
    double gpu = 0;
    double cpu = 0;
  };
  // By pool: a rented node's price over its GPUs, and for tasks without any over its CPUs.
  std::map<std::string, Rates> rented;

  [[nodiscard]] bool empty() const { return hourly.empty() && rented.empty(); }
  // The model is empty for a task without GPUs, and the pool for one on the site's own nodes.
  [[nodiscard]] Rates rates(const std::string& model, const std::string& pool) const;
};

// "12.50 EUR".
[[nodiscard]] std::string money_text(double amount, const std::string& currency);

// From the mildest.
enum class WhenSpent : std::uint8_t { kWarn, kServeLast, kStop };

struct Budget {
  std::string queue;  // With all beneath it. If empty, the cluster.
  std::string user;
  bool each_user = false;  // Who has none of their own in that queue.
  std::optional<double> gpu_hours;
  std::optional<double> cost;
  Term per = Term::kMonth;
  int warn_at = 80;  // Percent.
  WhenSpent when_spent = WhenSpent::kStop;
};

enum class BudgetState : std::uint8_t { kOpen, kNear, kSpent };

// A budget in its present term; of one for each user, one user's.
struct BudgetStatus {
  std::string queue;
  std::string user;
  Term per = Term::kMonth;
  WhenSpent when_spent = WhenSpent::kStop;
  bool is_money = false;
  std::string currency;
  double amount = 0;
  double spent = 0;
  BudgetState state = BudgetState::kOpen;
  Instant since;
  Instant until;

  // "queue 'a'", "alice", "alice in queue 'a'", "the cluster".
  [[nodiscard]] std::string holder() const;
  // "500 GPU hours", "12.50 EUR".
  [[nodiscard]] std::string amount_text(double some) const;
  // "queue 'a' has spent 85% of its budget of 500 GPU hours a month".
  [[nodiscard]] std::string text() const;
};

// What one user's ended attempts have held of one model in one queue, and in one pool or none.
struct Spending {
  std::string queue;  // Its path, as it was then.
  std::string user;
  std::string gpu_type;
  std::string pool;
  Instant as_of;
  // For each of kTerms, since the start of the one that `as_of` is in: thousandths times milliseconds.
  std::vector<std::int64_t> gpus;
  std::vector<std::int64_t> cpus;
};

}  // namespace muster
