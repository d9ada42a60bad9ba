#include "agent/cgroup_tree.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <csignal>

#include "agent/device_fence.h"
#include "format/units.h"
#include "os/files.h"
#include "os/users.h"

namespace muster::agent {
namespace {

struct Controller {
  std::string_view name;
  bool Hierarchy::* is_used;
  bool is_in_v2 = true;
};

constexpr std::array kControllers{
    Controller{"memory", &Hierarchy::limits_memory}, Controller{"cpu", &Hierarchy::limits_cpu},
    Controller{"pids", &Hierarchy::limits_pids}, Controller{"devices", &Hierarchy::fences_devices, false}};

bool lists(std::string_view list, char separator, std::string_view word) {
  return std::ranges::count(format::split(format::trimmed(list), separator), word) > 0;
}

// From lines of ID:CONTROLLERS:PATH.
std::string_view own_v1_cgroup(std::string_view own_cgroups, std::string_view controller) {
  for (const std::string_view line : format::split(own_cgroups, '\n')) {
    const std::vector<std::string_view> parts = format::split(line, ':');
    if (parts.size() >= 3 && lists(parts[1], ',', controller))
      return line.substr(parts[0].size() + parts[1].size() + 2);
  }
  return {};
}

std::vector<std::string> children_of(const std::string& cgroup) {
  std::vector<std::string> children;
  for (const std::string& name : os::list_folder(cgroup)) {
    if (os::exists(fmt::format("{}/{}/cgroup.procs", cgroup, name))) children.push_back(name);
  }
  return children;
}

void warn_of_gaps(const CgroupTree& tree, const std::string& cause, std::vector<std::string>& warnings) {
  const bool memory = std::ranges::any_of(tree.hierarchies, &Hierarchy::limits_memory);
  const bool cpu = std::ranges::any_of(tree.hierarchies, &Hierarchy::limits_cpu);
  const char* which = memory ? "CPU" : "memory";
  if (!memory || !cpu) {
    warnings.push_back(
        fmt::format("{} limits are not enforced: {}", memory || cpu ? which : "memory and CPU", cause));
  } else if (std::ranges::none_of(tree.hierarchies, &Hierarchy::limits_pids)) {
    warnings.push_back("a job may start any number of processes: " + cause);
  }
}

// Each hierarchy costs each task some time, so v1's is used only where it is the one way.
void choose_fence(std::vector<Hierarchy>& hierarchies, bool has_gpus) {
  const auto v2 = std::ranges::find_if(hierarchies, &Hierarchy::is_v2);
  const bool by_bpf = has_gpus && v2 != hierarchies.end() && can_fence_by_bpf();
  for (Hierarchy& each : hierarchies)
    each.fences_devices = each.is_v2 ? by_bpf : each.fences_devices && has_gpus && !by_bpf;
  std::erase_if(hierarchies, [](const Hierarchy& each) {
    return !each.is_v2 &&
           std::ranges::none_of(kControllers, [&](const Controller& one) { return each.*one.is_used; });
  });
}

}  // namespace

std::vector<Hierarchy> find_hierarchies(std::string_view mounts, std::string_view own_cgroups,
                                        const std::string& name) {
  std::vector<Hierarchy> found;
  // ID PARENT DEVICE ROOT MOUNT_POINT OPTIONS... - TYPE SOURCE CONTROLLERS
  for (const std::string_view line : format::split(mounts, '\n')) {
    const std::vector<std::string_view> fields = format::split(line, ' ');
    if (fields.size() < 10) continue;
    const std::string_view type = fields[fields.size() - 3];
    Hierarchy hierarchy{.is_v2 = type == "cgroup2" && std::ranges::none_of(found, &Hierarchy::is_v2)};
    std::string_view controller;
    for (const Controller& each : kControllers) {
      hierarchy.*each.is_used = type == "cgroup" && lists(fields.back(), ',', each.name) &&
                                std::ranges::none_of(found, each.is_used);
      if (hierarchy.*each.is_used) controller = each.name;
    }
    if (!hierarchy.is_v2 && controller.empty()) continue;

    // In v1, beneath the agent, so that what limits it limits its jobs. In v2, a cgroup with processes of its
    // own can't hand controllers down, so at the top.
    std::string_view own;
    if (!hierarchy.is_v2) own = own_v1_cgroup(own_cgroups, controller);
    if (fields[3] != "/") own = own.starts_with(fields[3]) ? own.substr(fields[3].size()) : "";
    hierarchy.parent = fmt::format("{}{}/{}", fields[4], own == "/" ? "" : own, name);
    found.push_back(std::move(hierarchy));
  }
  return found;
}

Result<> Hierarchy::make_parent() const {
  if (::mkdir(parent.c_str(), 0755) != 0 && errno != EEXIST) return os::cannot("make the cgroup", parent);
  for (const Controller& each : kControllers) {
    if (is_v2 && each.is_in_v2 && this->*each.is_used)
      MUSTER_TRY(os::write_to(parent + "/cgroup.subtree_control", fmt::format("+{}", each.name)));
  }
  return {};
}

CgroupTree CgroupTree::set_up(const std::string& name, bool has_gpus, std::vector<std::string>& warnings) {
  CgroupTree tree;
  if (!os::is_root()) {
    warn_of_gaps(tree, "the agent does not run as root", warnings);
    return tree;
  }
  std::string cause =
      "the cgroup controller is not available; in v2, add it to the root's cgroup.subtree_control";
  std::vector<Hierarchy> found = find_hierarchies(os::read_file("/proc/self/mountinfo").value_or(""),
                                                  os::read_file("/proc/self/cgroup").value_or(""), name);
  choose_fence(found, has_gpus);
  for (Hierarchy& hierarchy : found) {
    Result<> made = hierarchy.make_parent();
    if (made && hierarchy.is_v2) {
      const std::string controllers = os::read_file(hierarchy.parent + "/cgroup.controllers").value_or("");
      for (const Controller& each : kControllers) {
        if (each.is_in_v2) hierarchy.*each.is_used = lists(controllers, ' ', each.name);
      }
      made = hierarchy.make_parent();
    }
    if (made) {
      tree.hierarchies.push_back(std::move(hierarchy));
    } else {
      cause = made.error().message;
      ::rmdir(hierarchy.parent.c_str());
    }
  }
  warn_of_gaps(tree, cause, warnings);
  return tree;
}

bool CgroupTree::can_fence_devices() const {
  return std::ranges::any_of(hierarchies, &Hierarchy::fences_devices);
}

std::vector<std::string> CgroupTree::to_words() const {
  std::vector<std::string> words;
  words.reserve(hierarchies.size());
  for (const Hierarchy& each : hierarchies) {
    std::string& word = words.emplace_back(each.is_v2 ? "v2" : "v1");
    for (const Controller& controller : kControllers) {
      if (each.*controller.is_used) word += fmt::format(",{}", controller.name);
    }
    word += ":" + each.parent;
  }
  return words;
}

CgroupTree CgroupTree::from_words(const std::vector<std::string>& words) {
  CgroupTree tree;
  for (const std::string& word : words) {
    const std::string traits = word.substr(0, word.find(':'));
    Hierarchy& hierarchy =
        tree.hierarchies.emplace_back(word.substr(word.find(':') + 1), lists(traits, ',', "v2"));
    for (const Controller& each : kControllers) hierarchy.*each.is_used = lists(traits, ',', each.name);
  }
  return tree;
}

std::set<std::string> CgroupTree::clear_abandoned(
    const std::function<bool(const std::string&)>& is_alive) const {
  std::set<std::string> lingering;
  for (const Hierarchy& hierarchy : hierarchies) {
    for (const std::string& name : children_of(hierarchy.parent)) {
      const std::string supervisor = name.substr(0, name.find('-'));
      if (is_alive(supervisor)) continue;
      const std::string path = hierarchy.parent + "/" + name;
      kill_cgroup(path);
      if (!remove_cgroup(path)) lingering.insert(supervisor);
    }
  }
  return lingering;
}

void CgroupTree::remove_empty_parents() const {
  for (const Hierarchy& hierarchy : hierarchies) ::rmdir(hierarchy.parent.c_str());
}

std::vector<pid_t> processes_in(const std::string& cgroup) {
  std::vector<pid_t> pids;
  const std::string listing = os::read_file(cgroup + "/cgroup.procs").value_or("");
  for (const std::string_view line : format::split(listing, '\n')) {
    if (const auto pid = format::parse_integer(line, 1, INT_MAX)) pids.push_back(static_cast<pid_t>(*pid));
  }
  return pids;
}

void kill_cgroup(const std::string& path) {
  if (os::write_to(path + "/cgroup.kill", "1")) return;  // Only in v2, since Linux 5.14.
  for (const pid_t pid : processes_in(path)) ::kill(pid, SIGKILL);
  for (const std::string& child : children_of(path)) kill_cgroup(fmt::format("{}/{}", path, child));
}

bool remove_cgroup(const std::string& path) {
  if (::rmdir(path.c_str()) == 0 || errno == ENOENT) return true;
  for (const std::string& child : children_of(path))
    std::ignore = remove_cgroup(fmt::format("{}/{}", path, child));
  return ::rmdir(path.c_str()) == 0;
}

}  // namespace muster::agent
