#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "agent/folders.h"
#include "net/script.h"
#include "protocol/messages.h"

namespace muster::agent {

// The agent's part in staging: it gives each user a folder, keeps all of them together within the site's
// limit, and clears away what tasks leave. See staging_layout.h.
class DataCache {
 public:
  DataCache(net::Loop& loop, const Folders& folders);

  // Tells the launch where its data will be. An error is the node's fault.
  [[nodiscard]] Result<> furnish(protocol::Launch& launch);
  // Returns the inputs that are left, as UID/KEY. Those that were used longest ago go first, and none that is
  // in use. O(entries).
  std::vector<std::string> sweep(const std::function<bool(const TaskId&)>& is_running);
  [[nodiscard]] bool has_been_used() const { return rules_.has_value(); }

 private:
  struct Entry;

  [[nodiscard]] std::string root() const {
    return rules_->cache.empty() ? state_ + "/staging" : rules_->cache;
  }
  [[nodiscard]] std::vector<Entry> sweep_user(const std::string& uid,
                                              const std::function<bool(const TaskId&)>& is_running);
  void clear_after(const std::string& users_folder, const TaskId& task);
  // Returns whether it is gone from its place.
  bool discard(const std::string& path);
  void empty_trash();

  net::Loop& loop_;
  std::string state_;
  std::optional<StagingRules> rules_;  // As of the last launch that needed them.
  std::optional<net::Script> removal_;
};

}  // namespace muster::agent
