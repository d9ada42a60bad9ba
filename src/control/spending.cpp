#include "control/spending.h"

#include <algorithm>
#include <tuple>
#include <utility>

namespace muster::control {
namespace {

// It is full at 290,000 years of one GPU or CPU.
void add_saturating(std::int64_t& sum, std::int64_t thousandths, Duration time) {
  std::int64_t more = 0;
  if (__builtin_mul_overflow(thousandths, time.count(), &more) || __builtin_add_overflow(sum, more, &sum))
    sum = INT64_MAX;
}

// Clears the terms that are over. A clock that was set back clears none.
void bring_up_to(Instant now, Spending& record) {
  record.gpus.resize(kTerms.size());
  record.cpus.resize(kTerms.size());
  for (std::size_t at = 0; const Term term : kTerms) {
    if (term_start(term, now) > record.as_of) record.gpus[at] = record.cpus[at] = 0;
    ++at;
  }
  record.as_of = std::max(record.as_of, now);
}

}  // namespace

SpendingBook::SpendingBook(std::vector<Spending> saved) {
  for (Spending& record : saved) {
    const std::size_t number =
        number_of(record.queue, record.user, {.gpu_type = record.gpu_type, .pool = record.pool});
    pages_[number].record = std::move(record);
  }
}

std::size_t SpendingBook::number_of(const std::string& queue, const std::string& user,
                                    const Holding& holding) {
  std::string key;
  key.reserve(64);
  for (const std::string* part : {&queue, &user, &holding.gpu_type, &holding.pool})
    key.append(*part).push_back('\0');
  const auto [entry, is_new] = numbers_.try_emplace(std::move(key), pages_.size());
  if (is_new) pages_.push_back({.record = {queue, user, holding.gpu_type, holding.pool}});
  return entry->second;
}

void SpendingBook::add(const std::string& queue, const std::string& user, const Holding& holding,
                       Instant start, Instant end, Instant now) {
  const std::size_t number = number_of(queue, user, holding);
  if (!std::exchange(pages_[number].has_changed, true)) changed_.push_back(number);
  Spending& record = pages_[number].record;
  bring_up_to(now, record);
  for (std::size_t at = 0; const Term term : kTerms) {
    const Duration held = std::max<Duration>(end - std::max(start, term_start(term, record.as_of)), 0s);
    add_saturating(record.gpus[at], holding.gpus.count, held);
    add_saturating(record.cpus[at++], holding.cpus.count, held);
  }
}

std::vector<Spending> SpendingBook::all(Instant now) const {
  std::vector<Spending> all;
  all.reserve(pages_.size());
  for (const Page& page : pages_) bring_up_to(now, all.emplace_back(page.record));
  // Or sums of them would round otherwise after a restart.
  std::ranges::sort(all, {}, [](const Spending& each) {
    return std::tie(each.queue, each.user, each.gpu_type, each.pool);
  });
  return all;
}

std::vector<Spending> SpendingBook::take_changed() {
  std::vector<Spending> changed;
  for (const std::size_t number : std::exchange(changed_, {})) {
    pages_[number].has_changed = false;
    changed.push_back(pages_[number].record);
  }
  return changed;
}

}  // namespace muster::control
