#include "model/budget.h"

#include <fmt/core.h>

#include <cmath>
#include <utility>

namespace muster {

double Prices::of_gpu(const std::string& model) const {
  auto price = hourly.find("gpus." + model);
  if (price == hourly.end()) price = hourly.find("gpus");
  return price == hourly.end() ? 0 : price->second;
}

double Prices::of_cpu() const {
  const auto price = hourly.find("cpus");
  return price == hourly.end() ? 0 : price->second;
}

std::string BudgetStatus::holder() const {
  if (queue.empty()) return user.empty() ? "the cluster" : user;
  return fmt::format("{}queue '{}'", user.empty() ? "" : user + " in ", queue);
}

std::string BudgetStatus::amount_text(double some) const {
  if (is_money) return fmt::format("{:.2f}{}{}", some, currency.empty() ? "" : " ", currency);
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
