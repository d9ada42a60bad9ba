#include <fmt/core.h>
#include <sys/statvfs.h>
#include <sys/timex.h>

#include <algorithm>

#include "agent/cgroup_tree.h"
#include "agent/doctor.h"
#include "agent/nvml.h"
#include "agent/patience.h"
#include "agent/task_start.h"
#include "os/files.h"
#include "os/random.h"
#include "os/shared_library.h"
#include "os/users.h"

namespace muster::agent {
namespace {

using enum Diagnosis::Verdict;

// By PCI vendor and class, which need no driver.
std::int64_t nvidia_cards_on_the_bus() {
  const std::string devices = "/sys/bus/pci/devices";
  return std::ranges::count_if(os::list_folder(devices), [&](const std::string& device) {
    const auto says = [&](const char* file, std::string_view start) {
      return os::read_file(fmt::format("{}/{}/{}", devices, device, file)).value_or("").starts_with(start);
    };
    return says("vendor", "0x10de") && says("class", "0x03");
  });
}

Diagnosis examine_driver(const Result<NodeReport>& found) {
  if (!found)
    return {"driver", kFailed, found.error().message, "look for Xids in `dmesg`, and reboot the node"};
  const std::vector<GpuCard>& cards = found->hardware.cards.get();
  if (cards.empty() && !found->warnings.empty()) {
    return {"driver", kFailed, found->warnings.front(),
            "get `nvidia-smi` to work; after an upgrade of the driver, that takes a reboot"};
  }
  if (cards.empty()) {
    const std::int64_t unseen = nvidia_cards_on_the_bus();
    if (unseen == 0) return {"driver", kOk, "this machine has no NVIDIA GPU"};
    return {"driver", kFailed,
            fmt::format("it has {}, but no driver for them", counted(unseen, "NVIDIA GPU")),
            "install NVIDIA's driver, with its libnvidia-ml.so.1"};
  }
  if (const auto bad = std::ranges::find_if_not(cards, &std::string::empty, &GpuCard::fault);
      bad != cards.end()) {
    return {"driver", kFailed, fmt::format("no job gets GPU {}: {}", bad - cards.begin(), bad->fault),
            "look for Xids in `dmesg`; reset that GPU, or reboot the node"};
  }
  if (!found->warnings.empty())
    return {"driver", kWarning, found->warnings.front(), "see to NVIDIA's fabric manager"};
  return {"driver", kOk, counted(std::ssize(cards), found->hardware.gpu_type + " GPU")};
}

Diagnosis examine_cgroups(bool has_gpus) {
  std::vector<std::string> warnings;
  const CgroupTree tree = CgroupTree::set_up("muster-doctor-" + os::random_hex(4), has_gpus, warnings);
  tree.remove_empty_parents();
  if (has_gpus && !tree.can_fence_devices())
    warnings.emplace_back("a job can open GPUs that are not its own");
  if (warnings.empty()) return {"cgroups", kOk, "jobs are held to their limits"};
  return {"cgroups", kWarning, joined(warnings, "; "),
          os::is_root()
              ? "start the agent from its systemd unit, whose Delegate=yes switches the controllers on"
              : "run the agent, and this, as root"};
}

Diagnosis examine_limits() {
  if (raise_task_limits()) return {"limits", kOk, "jobs may lock any amount of memory"};
  return {"limits", kWarning, "locked memory is limited here, which InfiniBand can't work with",
          "start the agent from its systemd unit, or under `ulimit -l unlimited`"};
}

Diagnosis examine_disk(std::string folder) {
  struct statvfs disk{};
  while (::statvfs(folder.c_str(), &disk) != 0 && folder.size() > 1) folder = os::parent_of(folder);
  const Bytes left{static_cast<std::int64_t>(disk.f_bavail * disk.f_frsize)};
  const std::string finding = fmt::format("{} are free for {}", rounded(left), folder);
  if ((disk.f_flag & ST_RDONLY) != 0)
    return {"disk", kFailed, folder + " is read-only", "give the agent another folder with --state"};
  if (left >= kGibibyte) return {"disk", kOk, finding};
  return {"disk", kWarning, finding, "free some, or jobs' output will be dropped"};
}

Diagnosis examine_clock() {
  timex status{};
  if (const int state = ::adjtimex(&status); state >= 0 && state != TIME_ERROR)
    return {"clock", kOk, "it is kept in time"};
  return {"clock", kWarning, "nothing keeps it in time", "run chrony or systemd-timesyncd"};
}

Diagnosis examine_libraries() {
  if (!os::SharedLibrary::load("libssl.so.3"))
    return {"libraries", kFailed, "OpenSSL 3 is missing", "install libssl3, or openssl-libs"};
  if (!os::SharedLibrary::load("libhwloc.so.15")) {
    return {"libraries", kWarning, "hwloc 2 is missing, so jobs don't get the CPUs nearest to their GPUs",
            "install libhwloc15, or hwloc-libs"};
  }
  return {"libraries", kOk, "OpenSSL and hwloc are there"};
}

}  // namespace

std::vector<Diagnosis> examine_machine(const std::string& state) {
  const Result<NodeReport> found = Patience().wait_for([]() -> Result<NodeReport> {
    NodeReport report;
    std::ignore = Nvml::discover(report);
    return report;
  });
  return {examine_driver(found), examine_cgroups(found && !found->hardware.cards.empty()),
          examine_limits(),      examine_disk(state),
          examine_clock(),       examine_libraries()};
}

}  // namespace muster::agent
