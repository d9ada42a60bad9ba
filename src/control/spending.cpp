#include "control/spending.h"

#include <algorithm>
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
    Key key(record.queue, record.user, record.gpu_type, record.pool);
    records_.emplace(std::move(key), std::move(record));
  }
}

void SpendingBook::add(const std::string& queue, const std::string& user, const Holding& holding,
                       Instant start, Instant end, Instant now) {
  const auto key = std::tie(queue, user, holding.gpu_type, holding.pool);
  auto found = records_.find(key);
  if (found == records_.end())
    found = records_.emplace(key, Spending{queue, user, holding.gpu_type, holding.pool}).first;
  Spending& record = found->second;
  bring_up_to(now, record);
  for (std::size_t at = 0; const Term term : kTerms) {
    const Duration held = std::max<Duration>(end - std::max(start, term_start(term, record.as_of)), 0s);
    add_saturating(record.gpus[at], holding.gpus.count, held);
    add_saturating(record.cpus[at++], holding.cpus.count, held);
  }
  changed_.insert(found->first);
}

std::vector<Spending> SpendingBook::all(Instant now) const {
  std::vector<Spending> all;
  all.reserve(records_.size());
  for (const auto& [key, record] : records_) bring_up_to(now, all.emplace_back(record));
  return all;
}

std::vector<Spending> SpendingBook::take_changed() {
  std::vector<Spending> changed;
  for (const Key& key : std::exchange(changed_, {})) changed.push_back(records_.at(key));
  return changed;
}

}  // namespace muster::control
