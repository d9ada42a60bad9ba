#pragma once

#include <map>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "model/budget.h"
#include "model/ledger.h"

namespace muster::control {

// What ended attempts have held in the present day, week, month, quarter and year. It is kept whether or not
// there are budgets, so that a new one counts from the start of its term. Times are the calendar's.
class SpendingBook {
 public:
  explicit SpendingBook(std::vector<Spending> saved = {});

  void add(const std::string& queue, const std::string& user, const Holding& holding, Instant start,
           Instant end, Instant now);
  // As of `now`.
  [[nodiscard]] std::vector<Spending> all(Instant now) const;
  [[nodiscard]] std::vector<Spending> take_changed();

 private:
  using Key = std::tuple<std::string, std::string, std::string, std::string>;

  std::map<Key, Spending, std::less<>> records_;
  std::set<Key, std::less<>> changed_;
};

}  // namespace muster::control
