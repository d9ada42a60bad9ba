#include "agent/task_cgroup.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/sched.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "agent/device_fence.h"
#include "format/units.h"
#include "os/files.h"

// Moving a process between cgroups waits for the kernel's readers to pass, which takes several milliseconds.
// So nothing here is moved in that way: in v2 the child is born inside, and in v1 it moves only its own
// thread, which takes no such lock.
namespace muster::agent {
namespace {

// The number that a file holds, or that follows `key` on one of its lines.
std::optional<std::int64_t> number_in(const std::string& file, std::string_view key = {}) {
  const std::string text = os::read_file(file).value_or("");
  for (const std::string_view line : format::split(text, '\n')) {
    if (!line.starts_with(key)) continue;
    if (const auto number = format::parse_integer(line.substr(key.size()), 0, INT64_MAX)) return *number;
  }
  return std::nullopt;
}

// Swap counts too, or a job beyond its limit would crawl instead of failing. Not every kernel accounts for
// it.
Result<> limit_memory(const std::string& path, bool is_v2, Bytes memory) {
  const std::string bytes = std::to_string(memory.count);
  MUSTER_TRY(os::write_to(path + (is_v2 ? "/memory.max" : "/memory.limit_in_bytes"), bytes));
  if (is_v2) {
    std::ignore = os::write_to(path + "/memory.swap.max", "0");
  } else if (!os::write_to(path + "/memory.memsw.limit_in_bytes", bytes)) {
    std::ignore = os::write_to(path + "/memory.swappiness", "0");
  }
  return {};
}

Result<> limit_cpu(const std::string& path, bool is_v2, MilliCpus cpus) {
  constexpr std::int64_t kPeriodMicroseconds = 100'000;  // The kernel's default.
  constexpr std::int64_t kLeastQuota = 1000;
  static const MilliCpus kAll = kOneCpu * ::sysconf(_SC_NPROCESSORS_CONF);
  if (cpus >= kAll) return {};
  const std::string quota =
      std::to_string(std::max(kLeastQuota, cpus.count * kPeriodMicroseconds / kOneCpu.count));
  const Result<os::Fd> file = os::open_file(path + (is_v2 ? "/cpu.max" : "/cpu.cfs_quota_us"), O_WRONLY);
  MUSTER_TRY(file);
  // v1 refuses a quota above that of an ancestor, which then is the tighter limit.
  if (os::write_all(file->get(), quota) || (!is_v2 && errno == EINVAL)) return {};
  return os::cannot("limit the CPUs of", path);
}

// Threads count too. With half of all, a job that forks without end leaves the node able to kill it.
Result<> limit_processes(const std::string& path, std::optional<std::int64_t> most) {
  constexpr std::int64_t kLeastOfAnyKernel = 32'768;
  static const std::int64_t kAll =
      std::min(number_in("/proc/sys/kernel/pid_max").value_or(kLeastOfAnyKernel),
               number_in("/proc/sys/kernel/threads-max").value_or(kLeastOfAnyKernel));
  return os::write_to(path + "/pids.max", std::to_string(most.value_or(kAll / 2)));
}

Result<> make_folder(const Hierarchy& hierarchy, const std::string& path) {
  for (int tries = 0; ::mkdir(path.c_str(), 0755) != 0; ++tries) {
    if ((errno != ENOENT && errno != ENODEV) || tries == 3) return os::cannot("make the cgroup", path);
    MUSTER_TRY(hierarchy.make_parent());
  }
  return {};
}

}  // namespace

Result<TaskCgroup> TaskCgroup::make(const CgroupTree& tree, const std::string& name) {
  TaskCgroup cgroup;
  for (const Hierarchy& hierarchy : tree.hierarchies) {
    const std::string path = hierarchy.parent + "/" + name;
    MUSTER_TRY(make_folder(hierarchy, path));
    Member& member = cgroup.members_.emplace_back(hierarchy, path);
    Result<os::Fd> door =
        hierarchy.is_v2 ? os::open_file(path, O_PATH) : os::open_file(path + "/tasks", O_WRONLY);
    MUSTER_TRY(door);
    member.door = std::move(*door);
  }
  return cgroup;
}

TaskCgroup& TaskCgroup::operator=(TaskCgroup&& other) noexcept {
  std::swap(members_, other.members_);
  return *this;
}

TaskCgroup::~TaskCgroup() {
  for (const Member& member : members_) std::ignore = remove_cgroup(member.path);
}

Result<> TaskCgroup::limit(const protocol::Launch& launch) const {
  const std::vector<protocol::DeviceNumber>& forbidden = launch.provisions.forbidden;
  for (const auto& [hierarchy, path, door] : members_) {
    if (hierarchy.limits_memory) MUSTER_TRY(limit_memory(path, hierarchy.is_v2, launch.memory));
    if (hierarchy.limits_cpu) MUSTER_TRY(limit_cpu(path, hierarchy.is_v2, launch.cpus));
    if (hierarchy.limits_pids) MUSTER_TRY(limit_processes(path, launch.isolation.max_processes));
    if (hierarchy.fences_devices && !forbidden.empty())
      MUSTER_TRY(hierarchy.is_v2 ? fence_by_bpf(path, forbidden) : fence_in_v1(path, forbidden));
  }
  return {};
}

pid_t TaskCgroup::fork_into() {
  for (const Member& member : members_) {
    if (!member.hierarchy.is_v2) continue;
    clone_args arguments{
        .flags = CLONE_INTO_CGROUP, .exit_signal = SIGCHLD, .cgroup = static_cast<__u64>(member.door.get())};
    born_inside_ = true;
    if (const long pid = ::syscall(SYS_clone3, &arguments, sizeof arguments); pid >= 0)
      return static_cast<pid_t>(pid);
  }
  born_inside_ = false;  // Before Linux 5.7, or where a container forbids the call.
  return ::fork();
}

Result<> TaskCgroup::join() const {
  for (const auto& [hierarchy, path, door] : members_) {
    if (!hierarchy.is_v2 && !os::write_all(door.get(), "0")) return os::cannot("join the cgroup", path);
    if (hierarchy.is_v2 && !born_inside_) MUSTER_TRY(os::write_to(path + "/cgroup.procs", "0"));
  }
  return {};
}

std::vector<pid_t> TaskCgroup::processes() const {
  return members_.empty() ? std::vector<pid_t>() : processes_in(members_.front().path);
}

void TaskCgroup::kill() const {
  const auto v2 = std::ranges::find_if(members_, [](const Member& member) { return member.hierarchy.is_v2; });
  if (exists()) kill_cgroup(v2 == members_.end() ? members_.front().path : v2->path);
}

TaskCgroup::Usage TaskCgroup::usage(bool with_refusals) const {
  Usage usage;
  for (const auto& [hierarchy, path, door] : members_) {
    if (hierarchy.limits_pids && with_refusals)
      usage.forks_refused = number_in(path + "/pids.events", "max ").value_or(0);
    if (!hierarchy.limits_memory) continue;
    const bool v2 = hierarchy.is_v2;
    if (const auto peak = number_in(path + (v2 ? "/memory.peak" : "/memory.max_usage_in_bytes"))) {
      usage.peak_memory = Bytes{*peak};
    }
    usage.memory_kills =
        number_in(path + (v2 ? "/memory.events" : "/memory.oom_control"), "oom_kill ").value_or(0);
  }
  return usage;
}

}  // namespace muster::agent
