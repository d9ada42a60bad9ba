#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <boost/unordered/unordered_flat_set.hpp>
#include <optional>
#include <string>

#include "store/store.h"

namespace muster::server {

// Tells a repeated Idempotency-Key from a new one. Most of those that protocol::new_retry_key makes are known
// to be new without asking the store.
class RetryKeys {
 public:
  // The job that this key has made, if any.
  [[nodiscard]] Result<std::optional<JobId>> find(Uid owner, const std::string& key, store::Store& store);

  // Requires: `find` has been asked about one of that owner's.
  void add(Uid owner, const std::string& key, JobId job);
  // The store has it now, or never will.
  void settle(Uid owner, const std::string& key) { owners_.at(owner).in_flight.erase(key); }

 private:
  struct OfOwner {
    std::string floor;  // Each key above it that was ever used has its hash in `recent`.
    std::string greatest;
    boost::unordered_flat_set<std::size_t> recent;
    boost::unordered_flat_map<std::string, JobId> in_flight;
  };

  boost::unordered_flat_map<Uid, OfOwner> owners_;
};

}  // namespace muster::server
