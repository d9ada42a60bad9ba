// The only file that includes hwloc.
#include "agent/processors.h"

#include <hwloc.h>
#include <sched.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <memory>
#include <thread>

#include "os/shared_library.h"

namespace muster::agent {
namespace {

Bytes whole_mebibytes(std::uint64_t bytes) {
  return kMebibyte * static_cast<std::int64_t>(bytes / kMebibyte.count);
}

// Machines of one model differ by a few megabytes, and the scheduler is fastest among equal nodes.
Bytes coarsely(Bytes memory) {
  const Bytes step = memory >= kGibibyte * 64 ? kGibibyte : kMebibyte * 64;
  return std::max(step * (memory.count / step.count), step);
}

Result<> ask_hwloc(Hardware& hardware, std::vector<Cpu>& cpus) {
  // Its plugins probe OpenCL, CUDA and X displays, which is slow and none of our business.
  ::setenv("HWLOC_PLUGINS_PATH", "", 0);
  const Result<os::SharedLibrary> hwloc = os::SharedLibrary::load("libhwloc.so.15");
  MUSTER_TRY(hwloc);
#define MUSTER_HWLOC(function) hwloc->find<decltype(function)>(#function)
  const auto init = MUSTER_HWLOC(hwloc_topology_init);
  const auto load = MUSTER_HWLOC(hwloc_topology_load);
  const auto destroy = MUSTER_HWLOC(hwloc_topology_destroy);
  const auto allowed_cpus = MUSTER_HWLOC(hwloc_topology_get_allowed_cpuset);
  const auto object_at = MUSTER_HWLOC(hwloc_get_obj_by_depth);
  const auto count_of = MUSTER_HWLOC(hwloc_bitmap_weight);
  const auto print = MUSTER_HWLOC(hwloc_bitmap_list_snprintf);
  const auto depth_of = MUSTER_HWLOC(hwloc_get_type_depth);
  const auto first_of = MUSTER_HWLOC(hwloc_bitmap_first);
#undef MUSTER_HWLOC

  hwloc_topology_t topology = nullptr;
  if (init(&topology) != 0) return fail(ErrorCode::kSystem, "hwloc could not start");
  const std::unique_ptr<hwloc_topology, decltype(destroy)> owner(topology, destroy);
  if (load(topology) != 0) return fail(ErrorCode::kSystem, "hwloc could not read the machine");

  hardware.cpus = kOneCpu * count_of(allowed_cpus(topology));
  for (hwloc_obj_t node = object_at(topology, HWLOC_TYPE_DEPTH_NUMANODE, 0); node != nullptr;
       node = node->next_cousin) {
    std::array<char, 4096> list{};
    print(list.data(), list.size(), node->cpuset);
    hardware.numa.push_back({.index = static_cast<int>(node->os_index),
                             .cpus = list.data(),
                             .memory = whole_mebibytes(node->attr->numanode.local_memory)});
  }
  cpu_set_t ours;
  if (::sched_getaffinity(0, sizeof ours, &ours) != 0) return {};
  for (hwloc_obj_t thread = object_at(topology, depth_of(topology, HWLOC_OBJ_PU), 0); thread != nullptr;
       thread = thread->next_cousin) {
    if (CPU_ISSET(thread->os_index, &ours))
      cpus.push_back({.id = static_cast<int>(thread->os_index), .numa_node = first_of(thread->nodeset)});
  }
  return {};
}

}  // namespace

Processors find_processors(std::vector<std::string>& warnings) {
  struct sysinfo system{};
  ::sysinfo(&system);
  Hardware hardware{.cpus = kOneCpu * std::max(1U, std::thread::hardware_concurrency()),
                    .memory = coarsely(whole_mebibytes(std::uint64_t{system.totalram} * system.mem_unit))};
  std::vector<Cpu> cpus;
  if (const Result<> asked = ask_hwloc(hardware, cpus); !asked) {
    warnings.push_back("its NUMA layout is unknown, so no job is pinned (install hwloc 2): " +
                       asked.error().message);
  }
  return {.hardware = std::move(hardware), .cpus = std::move(cpus)};
}

}  // namespace muster::agent
