#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <string>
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
  struct Page {
    Spending record;
    bool has_changed = false;
  };

  [[nodiscard]] std::size_t number_of(const std::string& queue, const std::string& user,
                                      const Holding& holding);

  std::vector<Page> pages_;
  boost::unordered_flat_map<std::string, std::size_t> numbers_;  // By queue, user, model and pool.
  std::vector<std::size_t> changed_;
};

}  // namespace muster::control
