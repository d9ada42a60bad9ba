#include "model/budget.h"

#include <fmt/core.h>

#include <cmath>
#include <utility>

namespace muster {

Prices::Rates Prices::rates(const std::string& model, const std::string& pool) const {
  if (const auto rent = rented.find(pool); rent != rented.end())
    return {.gpu = rent->second.gpu, .cpu = model.empty() ? rent->second.cpu : 0};
  const auto listed = [&](const std::string& key, double otherwise) {
    const auto price = hourly.find(key);
    return price == hourly.end() ? otherwise : price->second;
  };
  return {.gpu = listed("gpus." + model, listed("gpus", 0)), .cpu = listed("cpus", 0)};
}

std::string money_text(double amount, const std::string& currency) {
  return fmt::format("{:.2f}{}{}", amount, currency.empty() ? "" : " ", currency);
}

std::string BudgetStatus::holder() const {
  if (queue.empty()) return user.empty() ? "the cluster" : user;
  return fmt::format("{}queue '{}'", user.empty() ? "" : user + " in ", queue);
}

std::string BudgetStatus::amount_text(double some) const {
  if (is_money) return money_text(some, currency);
  const double scale = some < 1 ? 1e4 : 10;
  return fmt::format("{} GPU hour{}", std::round(some * scale) / scale, some == 1 ? "" : "s");
}

std::string BudgetStatus::text() const {
  constexpr std::array kNames{"day", "week", "month", "quarter", "year"};
  const std::string part = state == BudgetState::kSpent
                               ? ""
                               : fmt::format("{:.0f}% of ", std::floor((100 * spent / amount) + 1e-6));
  return fmt::format("{} has spent {}{} budget of {} a {}", holder(), part, user.empty() ? "its" : "their",
                     amount_text(amount), kNames.at(std::to_underlying(per)));
}

}  // namespace muster
