#include "os/files.h"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <ftw.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdio>
#include <memory>
#include <thread>

#include "model/text.h"
#include "os/process.h"

namespace muster::os {

Result<Fd> open_file(const std::string& path, int flags, mode_t mode) {
  // After sudo, a pipe is another user's, and can be read but not opened anew.
  const bool is_input = path == "/dev/stdin" && flags == O_RDONLY;
  Fd file(is_input ? ::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                   : ::open(path.c_str(), flags | O_CLOEXEC | O_NOCTTY, mode));
  if (!file) return cannot("open", path);
  return file;
}

Result<std::string> read_file(const std::string& path, std::size_t most) {
  const Result<Fd> file = open_file(path, O_RDONLY);
  MUSTER_TRY(file);
  std::string text;
  std::array<char, 16384> buffer;
  while (text.size() <= most) {
    const ssize_t count = ::read(file->get(), buffer.data(), buffer.size());
    if (count == 0) return text;
    if (count < 0 && errno != EINTR) return cannot("read", path);
    if (count > 0) text.append(buffer.data(), count);
  }
  return fail(
      ErrorCode::kTooLarge,
      fmt::format("'{}' is beyond the limit of {}", path, to_text(Bytes{static_cast<std::int64_t>(most)})),
      "check that it is the file you meant");
}

Result<std::string> read_at(const Fd& file, std::int64_t offset, std::size_t most) {
  std::string bytes;
  ssize_t count = 0;
  bytes.resize_and_overwrite(most, [&](char* buffer, std::size_t) {
    count = ::pread(file.get(), buffer, most, offset);
    return std::max<ssize_t>(count, 0);
  });
  if (count < 0) return cannot("read the file");
  return bytes;
}

Fd find_outside_procfs(const std::string& path) {
  open_how how{.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_NO_MAGICLINKS};
  Fd place(static_cast<int>(::syscall(SYS_openat2, AT_FDCWD, path.c_str(), &how, sizeof how)));
  struct statfs system{};
  if (!place || ::fstatfs(place.get(), &system) != 0 || system.f_type != PROC_SUPER_MAGIC) return place;
  errno = EACCES;
  return {};
}

Result<> write_to(const std::string& path, std::string_view text) {
  const Result<Fd> file = open_file(path, O_WRONLY);
  MUSTER_TRY(file);
  if (!write_all(file->get(), text)) return cannot("write to", path);
  return {};
}

Result<> replace_private_file(const std::string& path, std::string_view text) {
  const std::string draft = path + ".new";
  const Result<Fd> file = open_file(draft, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW, 0600);
  MUSTER_TRY(file);
  if (!write_all(file->get(), text) || ::fsync(file->get()) != 0 ||
      ::rename(draft.c_str(), path.c_str()) != 0) {
    return cannot("write", path);
  }
  const Result<Fd> folder = open_file(parent_of(path), O_RDONLY | O_DIRECTORY);
  MUSTER_TRY(folder);
  if (::fsync(folder->get()) != 0) return cannot("sync the folder of", path);
  return {};
}

Result<> make_folders(const std::string& path, mode_t mode) {
  if (exists(path)) return {};
  if (const std::string parent = parent_of(path); parent != path) MUSTER_TRY(make_folders(parent, mode));
  if (::mkdir(path.c_str(), mode) != 0 && errno != EEXIST) return cannot("make the folder", path);
  return {};
}

std::vector<std::string> list_folder(const std::string& path) {
  std::vector<std::string> names;
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(::opendir(path.c_str()), ::closedir);
  while (const dirent* entry = folder ? ::readdir(folder.get()) : nullptr) {
    if (const std::string_view name = entry->d_name; name != "." && name != "..") names.emplace_back(name);
  }
  std::ranges::sort(names);
  return names;
}

Result<Fd> memory_file(std::string_view contents) {
  Fd file(::memfd_create("muster", MFD_CLOEXEC));
  if (!file || !write_all(file.get(), contents) || ::lseek(file.get(), 0, SEEK_SET) != 0)
    return cannot("make a file in memory");
  return file;
}

void remove_tree(const std::string& path) {
  const auto remove = [](const char* entry, const struct stat*, int, FTW*) {
    std::ignore = ::remove(entry);
    return 0;
  };
  ::nftw(path.c_str(), remove, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

bool exists(const std::string& path) { return ::faccessat(AT_FDCWD, path.c_str(), F_OK, AT_EACCESS) == 0; }

Result<std::string> working_directory() {
  std::string named = variable("PWD");
  struct stat here{};
  struct stat there{};
  if (named.starts_with('/') && ::stat(".", &here) == 0 && ::stat(named.c_str(), &there) == 0 &&
      here.st_dev == there.st_dev && here.st_ino == there.st_ino) {
    return named;
  }
  std::array<char, PATH_MAX> buffer{};
  if (::getcwd(buffer.data(), buffer.size()) == nullptr) return cannot("find the working directory");
  return buffer.data();
}

Result<std::string> absolute_path(const std::string& path) {
  if (path.starts_with('/')) return path;
  Result<std::string> here = working_directory();
  if (!here || path.empty() || path == ".") return here;
  return *here + (here->ends_with('/') ? "" : "/") + path.substr(path.starts_with("./") ? 2 : 0);
}

std::string parent_of(const std::string& path) {
  const std::size_t slash = path.rfind('/');
  return slash == std::string::npos ? "." : path.substr(0, std::max<std::size_t>(slash, 1));
}

Result<Fd> claim_folder(const std::string& path, std::string_view role) {
  const std::string lock_path = path + "/lock";
  // Whatever the umask: users reach the socket through it, and what is private has modes of its own.
  const mode_t mask = ::umask(022);
  const Result<> made = make_folders(path, 0755);
  ::umask(mask);
  Result<Fd> lock =
      made ? open_file(lock_path, O_RDWR | O_CREAT | O_NOFOLLOW, 0600) : std::unexpected(made.error());
  if (!lock) return fail(ErrorCode::kSystem, lock.error().message, "choose another folder with --state");
  // A predecessor that was just killed may take a moment to let go.
  for (int tries = 0; ::flock(lock->get(), LOCK_EX | LOCK_NB) != 0; ++tries) {
    if (errno != EWOULDBLOCK) return cannot("lock", lock_path);
    if (tries == 100) {
      return fail(ErrorCode::kConflict,
                  fmt::format("another {} (process {}) is using the state folder '{}'", role,
                              read_file(lock_path).value_or("unknown"), path),
                  "stop it, or choose another folder with --state");
    }
    std::this_thread::sleep_for(10ms);
  }
  // Only for that message, so a full disk need not stop us here.
  if (::ftruncate(lock->get(), 0) == 0) std::ignore = write_all(lock->get(), std::to_string(::getpid()));
  return lock;
}

}  // namespace muster::os
