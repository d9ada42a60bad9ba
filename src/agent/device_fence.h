#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "os/fd.h"
#include "protocol/messages.h"

// Keeps a task from the GPUs that are not its own. All other devices stay open to it: the driver's control
// nodes, InfiniBand and IMEX channels among them.
namespace muster::agent {

// Each /dev/nvidiaN but those.
[[nodiscard]] std::vector<protocol::DeviceNumber> gpus_other_than(std::span<const int> own_minors);

// The capabilities that open the other MIG instances of that card, whether they exist yet or not.
// The texts are those of /proc/devices and /proc/driver/nvidia-caps/mig-minors.
[[nodiscard]] std::vector<protocol::DeviceNumber> instances_other_than(int card_minor, int instance,
                                                                       std::string_view devices,
                                                                       std::string_view mig_minors);

// In cgroup v2 that takes a BPF program. Requires: the cgroup has none yet.
[[nodiscard]] Result<> fence_by_bpf(const std::string& cgroup,
                                    std::span<const protocol::DeviceNumber> forbidden);
[[nodiscard]] bool can_fence_by_bpf();
[[nodiscard]] Result<> fence_in_v1(const std::string& cgroup,
                                   std::span<const protocol::DeviceNumber> forbidden);

}  // namespace muster::agent
