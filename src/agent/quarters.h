#pragma once

#include <functional>
#include <list>
#include <optional>
#include <set>
#include <string>

#include "agent/folders.h"
#include "net/script.h"
#include "protocol/messages.h"

namespace muster::agent {

// The folders that a task has to itself: its /tmp, and its secrets. And its user's cache of images.
class Quarters {
 public:
  Quarters(net::Loop& loop, const Folders& folders, const std::string& agent_id);

  // Moves the launch's secret files to the node. An error is the node's fault.
  [[nodiscard]] Result<> furnish(protocol::Launch& launch);
  // Removes those of the tasks that are over.
  void clear_up(const std::function<bool(const TaskId&)>& is_running);

 private:
  [[nodiscard]] Result<> write_secrets(protocol::Launch& launch) const;
  [[nodiscard]] std::string cache_for(const protocol::Launch& launch);
  void remove_tmp(const TaskId& task);

  net::Loop& loop_;
  std::string tmps_;
  std::string secrets_;
  std::string images_;
  std::set<TaskId> furnished_;
  std::set<std::string> caches_;  // That are known to be there.
  std::list<std::optional<net::Script>> removals_;
};

// Makes `own`, which only that user can enter, inside `all`.
[[nodiscard]] Result<> make_users_cache(const std::string& all, const std::string& own, const User& user);

}  // namespace muster::agent
