#include "agent/quarters.h"

#include <endian.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <array>
#include <utility>

#include "agent/task_records.h"
#include "os/files.h"
#include "os/log.h"
#include "os/users.h"

namespace muster::agent {
namespace {

// Whatever the umask. One that is there is left as it is.
Result<> make_folder(const std::string& path, mode_t mode) {
  if (os::exists(path)) return {};
  MUSTER_TRY(make_folder(os::parent_of(path), 0755));
  if ((::mkdir(path.c_str(), 0700) != 0 && errno != EEXIST) || ::chmod(path.c_str(), mode) != 0)
    return os::cannot("make the folder", path);
  return {};
}

Result<> give(const std::string& path, Uid uid, Gid gid) {
  if (!os::is_root() || ::lchown(path.c_str(), std::to_underlying(uid), std::to_underlying(gid)) == 0)
    return {};
  return os::cannot("give the job", path);
}

// By an access list, since an owner could grow the file until /run is full for all.
Result<> let_read(const os::Fd& file, const std::string& path, const User& user) {
  const auto entry = [](std::uint16_t tag, std::uint16_t rights, std::uint32_t id = ACL_UNDEFINED_ID) {
    return posix_acl_xattr_entry{.e_tag = htole16(tag), .e_perm = htole16(rights), .e_id = htole32(id)};
  };
  const struct {
    posix_acl_xattr_header header;
    std::array<posix_acl_xattr_entry, 5> entries;
  } list{.header = {htole32(POSIX_ACL_XATTR_VERSION)},
         .entries = {entry(ACL_USER_OBJ, ACL_READ), entry(ACL_USER, ACL_READ, std::to_underlying(user.uid)),
                     entry(ACL_GROUP_OBJ, 0), entry(ACL_MASK, ACL_READ), entry(ACL_OTHER, 0)}};
  if (!os::is_root() || ::fsetxattr(file.get(), "system.posix_acl_access", &list, sizeof list, 0) == 0)
    return {};
  return give(path, user.uid, user.gid);
}

}  // namespace

// Where others can write, one could plant an image or an input for another.
Result<> make_users_cache(const std::string& all, const std::string& own, const User& user) {
  MUSTER_TRY(make_folder(all, 0755));
  struct stat status{};
  if (::stat(all.c_str(), &status) != 0 || Uid{status.st_uid} != os::own_uid() ||
      (status.st_mode & 0022) != 0)
    return fail(ErrorCode::kForbidden, fmt::format("others than the agent can write to '{}'", all));
  MUSTER_TRY(make_folder(own, 0700));
  return give(own, user.uid, user.gid);
}

// /run is in memory, so that a secret reaches no disk.
Quarters::Quarters(net::Loop& loop, const Folders& folders, const std::string& agent_id)
    : loop_(loop),
      tmps_(folders.state + "/tmp"),
      secrets_(os::is_root() ? "/run/muster-" + agent_id : folders.state + "/secrets"),
      images_(folders.state + "/images") {
  for (const std::string& folder : {tmps_, secrets_}) {
    for (const std::string& name : os::list_folder(folder)) {
      if (const std::optional<TaskId> task = task_of_file(name)) furnished_.insert(*task);
    }
  }
}

Result<> Quarters::furnish(protocol::Launch& launch) {
  launch.provisions.images = cache_for(launch);
  const bool has_tmp = launch.isolation.private_tmp && os::is_root();
  if (has_tmp || !launch.secret_files.empty()) furnished_.insert(launch.task);
  if (has_tmp) {
    launch.provisions.tmp = tmps_ + "/" + to_text(launch.task);
    MUSTER_TRY(make_folder(tmps_, 0700));
    MUSTER_TRY(make_folder(launch.provisions.tmp, 01777));
  }
  return launch.secret_files.empty() ? Result<>() : write_secrets(launch);
}

// The folder stays ours, so the job can put nothing in it that we would then follow.
Result<> Quarters::write_secrets(protocol::Launch& launch) const {
  const std::string folder = launch.env["MUSTER_SECRETS_DIR"] = secrets_ + "/" + to_text(launch.task);
  MUSTER_TRY(make_folder(secrets_, 0711));
  MUSTER_TRY(make_folder(folder, 0750));
  MUSTER_TRY(give(folder, Uid::kRoot, launch.user.gid));
  for (const auto& [name, value] : std::exchange(launch.secret_files, {})) {
    MUSTER_TRY(validate_name("secret", name));
    const std::string path = fmt::format("{}/{}", folder, name);
    const Result<os::Fd> file = os::open_file(path, O_WRONLY | O_CREAT | O_EXCL, 0400);
    MUSTER_TRY(file);
    if (!os::write_all(file->get(), value)) return os::cannot("write", path);
    MUSTER_TRY(let_read(*file, path, launch.user));
  }
  return {};
}

// For any task, since a step may bring an image. Empty if it can't be made.
std::string Quarters::cache_for(const protocol::Launch& launch) {
  const std::string& all = launch.containers.cache.empty() ? images_ : launch.containers.cache;
  std::string own = fmt::format("{}/{}", all, std::to_underlying(launch.user.uid));
  if (caches_.contains(own) && launch.container.image.empty()) return own;
  if (const Result<> made = make_users_cache(all, own, launch.user); !made) {
    if (!launch.container.image.empty()) os::warn("there is no cache for images: {}", to_text(made.error()));
    return {};
  }
  caches_.insert(own);
  return own;
}

void Quarters::clear_up(const std::function<bool(const TaskId&)>& is_running) {
  std::erase_if(furnished_, [&](const TaskId& task) {
    if (is_running(task)) return false;
    os::remove_tree(secrets_ + "/" + to_text(task));
    ::rmdir(secrets_.c_str());
    remove_tmp(task);
    return true;
  });
}

// By rm, which no link and no depth misleads, and which may take its time.
void Quarters::remove_tmp(const TaskId& task) {
  const std::string tmp = tmps_ + "/" + to_text(task);
  if (::rmdir(tmp.c_str()) == 0 || errno == ENOENT) return;
  const auto removal = removals_.emplace(removals_.end());
  removal->emplace(loop_,
                   net::Script::Call{.words = {"rm", "-rf", "--one-file-system", "--", tmp}, .timeout = 24h},
                   [this, removal, tmp](const net::Script::Outcome& outcome) {
                     if (!outcome.succeeded) os::warn("could not remove '{}': {}", tmp, outcome.text);
                     removals_.erase(removal);
                   });
}

}  // namespace muster::agent
