#include "server/retry_keys.h"

#include <algorithm>
#include <functional>

namespace muster::server {
namespace {

constexpr std::size_t kRecentKeys = 1024;

std::size_t hash_of(const std::string& key) { return std::hash<std::string>()(key); }

}  // namespace

Result<std::optional<JobId>> RetryKeys::find(Uid owner, const std::string& key, store::Store& store) {
  if (!owners_.contains(owner)) {
    const Result<std::string> greatest = store.greatest_retry_key(owner);
    MUSTER_TRY(greatest);
    owners_.emplace(owner, OfOwner{.floor = *greatest, .greatest = *greatest});
  }
  const OfOwner& own = owners_.at(owner);
  if (key > own.floor && !own.recent.contains(hash_of(key))) return std::nullopt;
  if (const auto found = own.in_flight.find(key); found != own.in_flight.end()) return found->second;
  return store.find_retry_key(owner, key);
}

void RetryKeys::add(Uid owner, const std::string& key, JobId job) {
  OfOwner& own = owners_.at(owner);
  if (own.recent.size() >= kRecentKeys) {
    own.floor = own.greatest;
    own.recent.clear();
  }
  own.greatest = std::max(own.greatest, key);
  own.recent.insert(hash_of(key));
  own.in_flight.emplace(key, job);
}

}  // namespace muster::server
