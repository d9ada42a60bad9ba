#pragma once

#include <string>
#include <vector>

#include "protocol/messages.h"

namespace muster::agent {

// Moves this process into the launch's image, and fits `env` and `words` to it; or has `words` begin with the
// site's own runtime. Requires: the process has one thread, is the job's user, and is in the job's directory.
//
// bubblewrap builds the namespaces around a placeholder, and we join them. So the program is the task's first
// process as it would be on the node, and its signals and its exit status pass through nothing.
[[nodiscard]] Result<> enter_container(const protocol::Launch& launch, Environment& env,
                                       std::vector<std::string>& words);

}  // namespace muster::agent
