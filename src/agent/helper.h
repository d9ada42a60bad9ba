#pragma once

#include <string>
#include <vector>

#include "model/environment.h"
#include "model/error.h"
#include "model/limits.h"

namespace muster::agent {

// Runs a program for a task that is being prepared, waits for it, and returns its standard output. If it
// fails, the error has the end of what it has said. It is kNotFound if this node lacks the program.
[[nodiscard]] Result<std::string> run_helper(const std::vector<std::string>& words, const Environment& env,
                                             std::size_t most = limits::kFileBytes);
// Even if it has folders that not even their owner may write in.
void remove_own_tree(const std::string& path);

}  // namespace muster::agent
