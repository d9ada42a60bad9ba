#include "control/purses.h"

#include <algorithm>
#include <cmath>

namespace muster::control {
namespace {

constexpr double kMillion = 1e6;
// Of a Purse's `spent`, for one GPU hour or one of the currency.
constexpr double kUnit = 1e9 * static_cast<double>(Duration(1h).count());

double amount_of(const Budget& budget) { return budget.gpu_hours.value_or(budget.cost.value_or(0)); }

}  // namespace

Purses::Purses(std::shared_ptr<const Policy> policy, std::span<const Spending> spent, Instant now)
    : policy_(std::move(policy)) {
  for (std::size_t position = 0; const Budget& budget : policy_->config().budgets) {
    by_holder_.emplace(std::pair(budget.queue, budget.user), position);
    if (!budget.each_user) open({position, ""}, now);
    ++position;
  }
  for (const Spending& record : spent) {
    for (const Key& key : keys_for(record.queue, record.user)) {
      const auto term = std::to_underlying(budget_of(key).per);
      const Wide sum =
          weigh(budget_of(key), record.gpu_type, record.pool, record.gpus[term], record.cpus[term]);
      if (sum > 0) open(key, now).spent += sum;
    }
  }
}

std::vector<Purses::Key> Purses::keys_for(const std::string& queue, const std::string& user) const {
  std::vector<Key> keys;
  if (by_holder_.empty()) return keys;
  const auto add_those_of = [&](const std::string& name) {
    const auto [own, own_end] = by_holder_.equal_range({name, user});
    for (auto each = own; !user.empty() && each != own_end; ++each) keys.emplace_back(each->second, "");
    for (auto [each, end] = by_holder_.equal_range({name, ""}); each != end; ++each) {
      const bool is_for_each = policy_->config().budgets[each->second].each_user;
      if (!is_for_each || own == own_end) keys.emplace_back(each->second, is_for_each ? user : "");
    }
  };
  for (std::string path = policy_->path_of(queue); path.contains('/'); path.resize(path.rfind('/')))
    add_those_of(path.substr(path.rfind('/') + 1));
  add_those_of("");
  return keys;
}

// Thousandths of GPUs and of CPUs, in billionths of the budget's unit.
Purses::Wide Purses::weigh(const Budget& budget, const std::string& model, const std::string& pool, Wide gpus,
                           Wide cpus) const {
  if (!budget.cost) return gpus * std::llround(kMillion);
  const Prices::Rates rates = policy_->config().prices.rates(model, pool);
  return (gpus * std::llround(rates.gpu * kMillion)) + (cpus * std::llround(rates.cpu * kMillion));
}

bool Purses::would_draw_on(const Budget& budget, const JobSpec& spec) const {
  if (budget.cost && policy_->config().prices.hourly.empty()) return false;  // Only pools have a price.
  const auto counts = [&](const std::string& model) { return weigh(budget, model, "", 1, 0) > 0; };
  return weigh(budget, "", "", 0, 1) > 0 || std::ranges::any_of(spec.groups, [&](const TaskGroup& group) {
           return (group.gpus > MilliGpus{0} || group.shares_a_gpu()) &&
                  (group.gpu_type.empty() || std::ranges::any_of(group.gpu_type, counts));
         });
}

std::pair<Instant, Instant> Purses::term_of(const Budget& budget, Instant time) const {
  const Duration offset = policy_->config().calendar_offset;
  return {term_start(budget.per, time + offset) - offset, term_end(budget.per, time + offset) - offset};
}

Purses::Purse Purses::advanced(const Key& key, Purse purse, Instant now) const {
  if (const Instant start = term_of(budget_of(key), now).first; start > purse.as_of) {
    purse.spent = 0;
    if (purse.state == BudgetState::kNear) purse.state = BudgetState::kOpen;  // No job waits for this.
    purse.as_of = start;
  }
  purse.spent += purse.rate * (now - std::exchange(purse.as_of, now)).count();
  return purse;
}

// Up to date, and due for a review.
Purses::Purse& Purses::open(const Key& key, Instant now) {
  Purse& purse = purses_.try_emplace(key, Purse{.as_of = now}).first->second;
  purse = advanced(key, purse, now);
  set_due(key, now);
  return purse;
}

void Purses::set_due(const Key& key, std::optional<Instant> due) {
  if (const std::optional<Instant> before = std::exchange(purses_.at(key).due, due))
    reviews_.erase({*before, key});
  if (due) reviews_.emplace(*due, key);
}

void Purses::change_rate(const Job& job, const Holding& held, int sign, Instant from, Instant now) {
  for (const Key& key : keys_for(job.attempts.back().queue_path, job.owner.name)) {
    const Wide rate =
        sign * weigh(budget_of(key), held.gpu_type, held.pool, held.gpus.count, held.cpus.count);
    if (rate == 0) continue;
    Purse& purse = open(key, now);
    purse.rate += rate;
    purse.spent += rate * (now - std::max(from, term_of(budget_of(key), now).first)).count();
  }
}

void Purses::begin(const Job& job, Instant now) {
  if (by_holder_.empty()) return;
  for (const Holding& held : holdings_of(job.attempts.back())) {
    change_rate(job, held, +1, job.attempts.back().start, now);
    if (held.until) change_rate(job, held, -1, *held.until, now);
  }
}

void Purses::end(const Job& job, Instant at, Instant now) {
  if (by_holder_.empty()) return;
  for (const Holding& held : holdings_of(job.attempts.back())) {
    if (!held.until) change_rate(job, held, -1, at, now);
  }
}

void Purses::free(const Job& job, const Task& task, Instant now) {
  change_rate(job, {.gpu_type = task.gpu_type, .gpus = task.gpu_amount(), .cpus = task.cpus}, -1,
              task.end->at, now);
}

std::optional<Instant> Purses::next_review() const {
  return reviews_.empty() ? std::nullopt : std::optional(reviews_.begin()->first);
}

std::vector<Purses::Change> Purses::review(Instant now) {
  std::vector<Change> changes;
  while (!reviews_.empty() && reviews_.begin()->first <= now) {
    const Key key = reviews_.begin()->second;
    const Budget& budget = budget_of(key);
    Purse& purse = open(key, now);
    const Wide whole =
        static_cast<Wide>(std::round(amount_of(budget) * kMillion)) * static_cast<Wide>(kUnit / kMillion);
    const Wide near = whole * budget.warn_at / 100;
    const BudgetState before =
        std::exchange(purse.state, purse.spent < near ? BudgetState::kOpen : BudgetState::kNear);
    if (purse.spent >= whole) purse.state = BudgetState::kSpent;

    Instant due = term_of(budget, now).second;
    if (purse.rate > 0 && purse.state != BudgetState::kSpent) {
      const Wide left = (purse.state == BudgetState::kOpen ? near : whole) - purse.spent;
      due = now + Duration(std::min<Wide>((left + purse.rate - 1) / purse.rate, (due - now).count()));
    }
    // One that holds nothing back must not keep a simulation going.
    set_due(key, purse.rate > 0 || purse.state == BudgetState::kSpent ? std::optional(due) : std::nullopt);
    if (purse.state != before) changes.push_back({.before = before, .status = status_of(key, now)});
  }
  return changes;
}

BudgetStatus Purses::status_of(const Key& key, Instant now) const {
  const Budget& budget = budget_of(key);
  const auto opened = purses_.find(key);
  const Purse purse = opened == purses_.end() ? Purse{} : advanced(key, opened->second, now);
  const auto [since, until] = term_of(budget, now);
  return {.queue = budget.queue,
          .user = budget.each_user ? key.second : budget.user,
          .per = budget.per,
          .when_spent = budget.when_spent,
          .is_money = budget.cost.has_value(),
          .currency = budget.cost ? policy_->config().prices.currency : "",
          .amount = amount_of(budget),
          .spent = static_cast<double>(purse.spent) / kUnit,
          .state = purse.state,
          .since = since,
          .until = until};
}

std::optional<BudgetStatus> Purses::gravest_for(const Job& job, Instant now) const {
  const auto gravity = [](const BudgetStatus& status) {
    return std::tuple(status.state, status.when_spent, status.until);
  };
  std::optional<BudgetStatus> gravest;
  for (const Key& key : keys_for(job.spec->queue, job.owner.name)) {
    const auto purse = purses_.find(key);
    if (purse == purses_.end() || purse->second.state == BudgetState::kOpen) continue;
    if (!would_draw_on(budget_of(key), *job.spec)) continue;
    BudgetStatus status = status_of(key, now);
    if (status.state != BudgetState::kOpen && (!gravest || gravity(status) > gravity(*gravest)))
      gravest = std::move(status);
  }
  return gravest;
}

std::vector<Purses::Key> Purses::binding_money_for(const Job& job) const {
  std::vector<Key> keys = keys_for(job.spec->queue, job.owner.name);
  std::erase_if(keys, [&](const Key& key) {
    return !budget_of(key).cost || budget_of(key).when_spent == WhenSpent::kWarn;
  });
  return keys;
}

bool Purses::has_no_money_for(const Job& job) const {
  return std::ranges::any_of(binding_money_for(job), [&](const Key& key) {
    return purses_.contains(key) && purses_.at(key).state == BudgetState::kSpent;
  });
}

std::optional<BudgetStatus> Purses::short_of(const Job& job, double cost, Duration length,
                                             const Pledges& pledges, Instant now) const {
  constexpr double kRounding = 1e-6;
  for (const Key& key : binding_money_for(job)) {
    BudgetStatus status = status_of(key, now);
    const double hourly = purses_.contains(key) ? static_cast<double>(purses_.at(key).rate) / 1e9 : 0;
    const double pledged = pledges.contains(key) ? pledges.at(key) : 0;
    if (status.spent + (hourly * hours(length)) + pledged + cost > status.amount + kRounding) return status;
  }
  return std::nullopt;
}

void Purses::pledge(const Job& job, double cost, Pledges& pledges) const {
  for (const Key& key : binding_money_for(job)) pledges[key] += cost;
}

std::vector<BudgetStatus> Purses::all(Instant now) const {
  std::vector<BudgetStatus> all;
  all.reserve(purses_.size());
  for (const auto& [key, purse] : purses_) all.push_back(status_of(key, now));
  return all;
}

}  // namespace muster::control
