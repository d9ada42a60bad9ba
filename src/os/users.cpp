#include "os/users.h"

#include <grp.h>
#include <pwd.h>
#include <sys/fsuid.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <utility>

namespace muster::os {
namespace {

template <class Key, class Lookup>
std::optional<Account> look_up(Lookup lookup, Key key) {
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 16384> buffer;
  if (lookup(key, &entry, buffer.data(), buffer.size(), &found) != 0 || found == nullptr) return std::nullopt;
  return Account{.user = {.uid = Uid{entry.pw_uid}, .gid = Gid{entry.pw_gid}, .name = entry.pw_name},
                 .home = entry.pw_dir};
}

// The C library's setgroups changes every thread; the system call, only this one.
bool set_thread_groups(const std::vector<gid_t>& groups) {
  return ::syscall(SYS_setgroups, groups.size(), groups.data()) == 0;
}

}  // namespace

Uid own_uid() { return Uid{::geteuid()}; }

std::optional<Account> find_account(Uid uid) { return look_up(::getpwuid_r, std::to_underlying(uid)); }

std::optional<Account> find_account(const std::string& name) {
  return name.contains('\0') ? std::nullopt : look_up(::getpwnam_r, name.c_str());
}

std::vector<gid_t> groups_of(const User& user, const std::optional<Account>& account) {
  std::vector<gid_t> groups;
  if (account) {
    int count = 64;
    do {
      groups.resize(count);
    } while (::getgrouplist(account->user.name.c_str(), std::to_underlying(account->user.gid), groups.data(),
                            &count) < 0);
    groups.resize(count);
  }
  if (std::ranges::count(groups, std::to_underlying(user.gid)) == 0)
    groups.push_back(std::to_underlying(user.gid));
  return groups;
}

std::vector<std::string> group_names(Uid uid) {
  std::vector<std::string> names;
  const std::optional<Account> account = find_account(uid);
  if (!account) return names;
  std::vector<char> buffer(std::size_t{1} << 20);  // An entry lists all the group's members.
  for (const gid_t gid : groups_of(account->user, account)) {
    group entry{};
    group* found = nullptr;
    if (::getgrgid_r(gid, &entry, buffer.data(), buffer.size(), &found) == 0 && found != nullptr)
      names.emplace_back(entry.gr_name);
  }
  return names;
}

ActingAs::ActingAs(const User& user) : switched_(is_root() && user.uid != Uid::kRoot) {
  if (!switched_) {
    succeeded_ = user.uid == own_uid();
    return;
  }
  own_groups_.resize(std::max(::getgroups(0, nullptr), 0));
  succeeded_ = ::getgroups(static_cast<int>(own_groups_.size()), own_groups_.data()) >= 0 &&
               set_thread_groups(groups_of(user, find_account(user.uid)));
  const uid_t uid = std::to_underlying(user.uid);
  const gid_t gid = std::to_underlying(user.gid);
  ::setfsgid(gid);
  ::setfsuid(uid);
  // These calls report no errors; each returns the id that was in force before it.
  succeeded_ =
      succeeded_ && static_cast<gid_t>(::setfsgid(gid)) == gid && static_cast<uid_t>(::setfsuid(uid)) == uid;
}

ActingAs::~ActingAs() {
  if (!switched_) return;
  ::setfsuid(::geteuid());
  ::setfsgid(::getegid());
  set_thread_groups(own_groups_);
}

}  // namespace muster::os
