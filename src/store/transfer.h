#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "model/error.h"

// Backups. One is an SQLite store, whichever kind it was made from, and can be restored to either.
namespace muster::store {

struct Contents {
  std::string cluster;
  std::string store;  // The one that is no backup, without a password.
  std::int64_t jobs = 0;
  std::int64_t live_jobs = 0;
};

// As of one instant, while servers go on. The file appears whole and synced, or not at all.
[[nodiscard]] Result<Contents> back_up(const std::string& location, const std::string& file,
                                       bool may_replace);

// If opening the store would migrate it, saves it to a file in that folder, and returns the file's path.
[[nodiscard]] Result<std::optional<std::string>> back_up_before_migrating(const std::string& location,
                                                                          const std::string& folder);

// All of it or none. A server that is using the store can't write to it afterwards, and starts over.
[[nodiscard]] Result<Contents> restore(const std::string& file, const std::string& location,
                                       bool may_replace);

}  // namespace muster::store
