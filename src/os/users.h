#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "model/error.h"
#include "model/ids.h"

namespace muster::os {

[[nodiscard]] Uid own_uid();
[[nodiscard]] inline bool is_root() { return own_uid() == Uid::kRoot; }

struct Account {
  User user;
  std::string home;
};

// These ask the system's name service, which may be across a network.
[[nodiscard]] std::optional<Account> find_account(Uid uid);
[[nodiscard]] std::optional<Account> find_account(const std::string& name);

// The groups that this machine gives the user, and the one that they act under.
[[nodiscard]] std::vector<gid_t> groups_of(const User& user, const std::optional<Account>& account);

[[nodiscard]] std::vector<std::string> group_names(Uid uid);

// While it lives, this thread alone opens files with the user's rights instead of root's.
// Without root it changes nothing: the agent then serves only its own user.
class ActingAs {
 public:
  explicit ActingAs(const User& user);
  ActingAs(const ActingAs&) = delete;
  ActingAs& operator=(const ActingAs&) = delete;
  ~ActingAs();

  // If not, nothing may be opened on the user's behalf.
  [[nodiscard]] bool succeeded() const { return succeeded_; }

 private:
  bool switched_ = false;
  bool succeeded_ = true;
  std::vector<gid_t> own_groups_;
};

}  // namespace muster::os
