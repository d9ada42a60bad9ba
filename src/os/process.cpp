#include "os/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <charconv>
#include <climits>
#include <csignal>
#include <cstdlib>
#include <string_view>

#include "os/files.h"

namespace muster::os {

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

Environment environment() {
  Environment env;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const std::size_t equals = text.find('=');
    if (equals != std::string_view::npos && equals > 0)
      env.emplace(text.substr(0, equals), text.substr(equals + 1));
  }
  return env;
}

Result<std::string> own_program() {
  std::array<char, PATH_MAX> buffer{};
  if (::readlink("/proc/self/exe", buffer.data(), buffer.size() - 1) < 0)
    return cannot("read", "/proc/self/exe");
  return buffer.data();
}

std::string find_program(std::string_view name) {
  const std::string folders = variable("PATH") + ":/usr/bin:/bin:";
  for (std::size_t at = 0; at < folders.size(); at = folders.find(':', at) + 1) {
    std::string program = folders.substr(at, folders.find(':', at) - at).append("/").append(name);
    if (folders[at] == '/' && ::access(program.c_str(), X_OK) == 0) return program;
  }
  return "";
}

std::string host_name() {
  std::array<char, HOST_NAME_MAX + 1> buffer{};
  ::gethostname(buffer.data(), buffer.size() - 1);
  const std::string_view name = buffer.data();
  return std::string(name.substr(0, name.find('.')));
}

std::vector<char*> c_strings(std::span<const std::string> strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

std::vector<std::string> assignments(const Environment& env) {
  std::vector<std::string> lines;
  lines.reserve(env.size());
  for (const auto& [name, value] : env) lines.emplace_back(name).append("=").append(value);
  return lines;
}

Result<Child> spawn(const Spawn& what) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  if (what.detached) {
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDWR, 0);
    posix_spawn_file_actions_adddup2(&actions, STDIN_FILENO, STDOUT_FILENO);
    if (what.silent) posix_spawn_file_actions_adddup2(&actions, STDIN_FILENO, STDERR_FILENO);
  }
  if (what.input >= 0) posix_spawn_file_actions_adddup2(&actions, what.input, STDIN_FILENO);
  if (what.output >= 0) posix_spawn_file_actions_adddup2(&actions, what.output, STDOUT_FILENO);
  if (what.errors >= 0) posix_spawn_file_actions_adddup2(&actions, what.errors, STDERR_FILENO);
  if (what.pass_as_3 >= 0) posix_spawn_file_actions_adddup2(&actions, what.pass_as_3, 3);
  posix_spawn_file_actions_addclosefrom_np(&actions, what.pass_as_3 >= 0 ? 4 : 3);

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t ignored_here;
  sigemptyset(&ignored_here);
  sigaddset(&ignored_here, SIGPIPE);
  sigaddset(&ignored_here, SIGXFSZ);
  posix_spawnattr_setsigdefault(&attributes, &ignored_here);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, static_cast<short>(POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK |
                                                           (what.detached ? POSIX_SPAWN_SETSID : 0)));

  const std::vector<std::string> env = assignments(what.env);
  Child child;
  const int code = ::posix_spawnp(&child.pid, what.program.c_str(), &actions, &attributes,
                                  c_strings(what.arguments).data(), c_strings(env).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (code != 0) return cannot("run", what.program, code);

  child.ended = Fd(static_cast<int>(::syscall(SYS_pidfd_open, child.pid, 0)));
  if (!child.ended) {
    const int cause = errno;
    ::kill(child.pid, SIGKILL);
    reap(child.pid);
    return cannot("watch a process", {}, cause);
  }
  return child;
}

int reap(pid_t pid) {
  int status = 0;
  while (::waitpid(pid, &status, 0) < 0 && errno == EINTR) {
  }
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

namespace {

struct Lineage {
  std::string name;
  pid_t parent = 0;
};

// PID (NAME) STATE PARENT ..., where the name may hold anything.
std::optional<Lineage> lineage_of(pid_t pid) {
  const std::string stat = read_file("/proc/" + std::to_string(pid) + "/stat").value_or("");
  const std::size_t open = stat.find('(');
  const std::size_t close = stat.rfind(')');
  if (close == std::string::npos || close + 4 >= stat.size()) return std::nullopt;
  Lineage found{.name = stat.substr(open + 1, close - open - 1)};
  std::from_chars(stat.data() + close + 4, stat.data() + stat.size(), found.parent);
  return found;
}

}  // namespace

std::optional<bool> descends_from(pid_t pid, std::string_view name) {
  for (std::optional<Lineage> process; pid != 0; pid = process->parent) {
    process = lineage_of(pid);
    if (!process) return std::nullopt;
    if (process->name == name) return true;
  }
  return false;
}

std::vector<pid_t> descendants() {
  std::multimap<pid_t, pid_t> children;
  for (const std::string& name : list_folder("/proc")) {
    pid_t pid = 0;
    if (std::from_chars(name.data(), name.data() + name.size(), pid).ec != std::errc{}) continue;
    if (const std::optional<Lineage> process = lineage_of(pid)) children.emplace(process->parent, pid);
  }
  std::vector<pid_t> found{::getpid()};
  for (std::size_t next = 0; next < found.size(); ++next) {
    while (const auto child = children.extract(found[next])) found.push_back(child.mapped());
  }
  found.erase(found.begin());
  return found;
}

void raise_open_file_limit() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace muster::os
