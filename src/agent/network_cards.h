#pragma once

#include <string>
#include <vector>

#include "model/node.h"

namespace muster::agent {

// Gives each card the RDMA device that is nearest to it on the PCI tree, of those whose link is up. Cards
// that are equally near to several take turns. `sysfs` is where that is mounted.
void find_nearest_nics(std::vector<GpuCard>& cards, const std::string& sysfs);

// So far, over all its ports. Nothing if it keeps no count.
[[nodiscard]] std::optional<std::int64_t> bytes_sent_by(const std::string& nic, const std::string& sysfs);

}  // namespace muster::agent
