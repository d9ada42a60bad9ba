#pragma once

#include <sys/types.h>

#include <span>

#include "protocol/messages.h"

namespace muster::agent {

// Freezes a task's processes, or lets them go on. The site's hook, if there is one, runs while they can:
// before they are frozen, and after they are thawed. Blocks until it has ended, for a few minutes at most.
void set_frozen(bool frozen, std::span<const pid_t> processes, const std::string& hook,
                const protocol::Launch& launch);

}  // namespace muster::agent
