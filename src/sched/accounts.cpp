#include "sched/accounts.h"

#include <algorithm>
#include <cmath>

namespace muster::sched {
namespace {

constexpr std::array kShared{Dimension::kGpus, Dimension::kCpus, Dimension::kMemory};

Charge charge_of(const Quantities& quota, Dimensions& dimensions) {
  Charge charge;
  for (const auto& [name, amount] : quota) charge.add(dimensions.number(name), amount.count);
  return charge;
}

bool limits_use(const UserLimit& limit) { return limit.gpus || limit.running; }

}  // namespace

Accounts::Accounts(const Policy& policy, Dimensions& dimensions, const std::vector<PastUsage>& past,
                   Instant now)
    : half_life_(policy.config().usage_half_life) {
  for (const Queue& queue : policy.queues()) {
    Account& account = accounts_.emplace_back(
        Account{.queue = &queue,
                .parent = queue.parent == nullptr ? nullptr : &of(*queue.parent),
                .preempts_by_priority = queue.rules.priority_preemption.value_or(false),
                .shares_time = queue.rules.time_sharing.value_or(false),
                .guarantee = charge_of(queue.config->guarantee, dimensions),
                .limit = charge_of(queue.config->limit, dimensions),
                .weight = static_cast<double>(queue.config->weight.count) / Quantity::kOne,
                .as_of = now});
    if (account.parent != nullptr) account.parent->children.push_back(&account);
    if (queue.is_leaf()) leaves_.push_back(&account);
  }
  for (const PastUsage& usage : past) {
    const Queue* queue = policy.find_queue(usage.queue);
    if (queue == nullptr) continue;
    Account& account = usage.user.empty() ? of(*queue) : user_in(*queue, usage.user, now);
    account.past = {static_cast<double>(usage.micro_gpus) / 1000,
                    static_cast<double>(usage.micro_cpus) / 1000, static_cast<double>(usage.bytes)};
    account.as_of = std::min(usage.as_of, now);
  }
}

Account& Accounts::user_in(const Queue& queue, const std::string& user, Instant now) {
  Account*& account = users_[{queue.index, user}];
  if (account != nullptr) return *account;
  account = &accounts_.emplace_back(Account{.queue = &queue, .user = user, .as_of = now});
  const UserLimit& limit = queue.config->user_limit;
  if (limit.gpus) account->limit.add(Dimension::kGpus, limit.gpus->count * Quantity::kOne);
  if (limit.running) account->limit.add(Dimension::kJobs, *limit.running * Quantity::kOne);
  return *account;
}

const Path& Accounts::path(const Queue& leaf, const std::string& user, Instant now) {
  const Path*& known = path_of_[{leaf.index, user}];
  if (known != nullptr) return *known;
  Path& path = paths_.emplace_back();
  known = &path;
  path.user = &user_in(leaf, user, now);
  path.all.push_back(path.user);
  for (const Queue* queue = &leaf; queue != nullptr; queue = queue->parent) {
    path.queues.insert(path.queues.begin(), &of(*queue));
    if (queue != &leaf && limits_use(queue->config->user_limit))
      path.all.push_back(&user_in(*queue, user, now));
    path.all.push_back(&of(*queue));
  }
  path.limited =
      std::ranges::any_of(path.all, [](const Account* account) { return !account->limit.empty(); });
  return path;
}

void Accounts::charge(const Path& path, const Charge& charge, int times, Instant now) {
  for (Account* account : path.all) {
    accrue(*account, now);
    account->used.add(charge, times);
    rate(*account);
  }
}

void Accounts::refresh(const Resources& capacity, Instant now) {
  const auto inverse = [](std::int64_t count) { return count > 0 ? 1 / static_cast<double>(count) : 0; };
  per_unit_ = {inverse(capacity.gpus.count * Quantity::kOne), inverse(capacity.cpus.count),
               inverse(capacity.memory.count)};
  for (Account& account : accounts_) {
    accrue(account, now);
    rate(account);
  }
}

// An average that forgets: after holding the same for many half-lives, the past equals the present.
std::array<double, 3> Accounts::past_of(const Account& account, Instant now) const {
  std::array<double, 3> past = account.past;
  if (now <= account.as_of) return past;
  const double kept = std::exp2(-static_cast<double>((now - account.as_of).count()) /
                                static_cast<double>(half_life_.count()));
  for (std::size_t at = 0; at < kShared.size(); ++at) {
    past.at(at) = (past.at(at) * kept) + (static_cast<double>(account.used[kShared.at(at)]) * (1 - kept));
  }
  return past;
}

void Accounts::accrue(Account& account, Instant now) const {
  account.past = past_of(account, now);
  account.as_of = std::max(account.as_of, now);
}

void Accounts::rate(Account& account) const {
  double largest = 0;
  for (std::size_t at = 0; at < kShared.size(); ++at) {
    largest = std::max(largest, (static_cast<double>(account.used[kShared.at(at)]) + account.past.at(at)) *
                                    per_unit_.at(at));
  }
  account.share = largest / account.weight;
  if (account.guarantee.empty()) return;
  if (const Charge::Item* gpus = account.guarantee.find(Dimension::kGpus))
    account.gpus_still_due = gpus->count - account.used[Dimension::kGpus];
  // Guarantees of several GPU models are each to be had, so room in any one counts.
  account.below_guarantee = std::ranges::any_of(account.guarantee,
                                                [&](const Charge::Item& item) {
                                                  return account.used[item.dimension] < item.count;
                                                }) &&
                            std::ranges::none_of(kShared, [&](Dimension dimension) {
                              return account.guarantee.find(dimension) != nullptr &&
                                     account.used[dimension] >= account.guarantee[dimension];
                            });
}

double Accounts::dominant_share(std::int64_t gpus, std::int64_t cpus, std::int64_t memory) const {
  return std::max({static_cast<double>(gpus) * per_unit_[0], static_cast<double>(cpus) * per_unit_[1],
                   static_cast<double>(memory) * per_unit_[2]});
}

std::vector<PastUsage> Accounts::past_usage(Instant now) const {
  std::vector<PastUsage> all;
  for (const Account& account : accounts_) {
    const std::array<double, 3> past = past_of(account, now);
    const PastUsage usage{.queue = account.queue->name(),
                          .user = account.user,
                          .as_of = now,
                          .micro_gpus = std::llround(past[0] * 1000),
                          .micro_cpus = std::llround(past[1] * 1000),
                          .bytes = std::llround(past[2])};
    if (account.queue->parent != nullptr && (usage.micro_cpus > 0 || account.used[Dimension::kJobs] > 0))
      all.push_back(usage);
  }
  return all;
}

}  // namespace muster::sched
