#pragma once

#include "protocol/messages.h"

// What a task's own process does about its data, once it is the user. So a source is read with that user's
// rights and credentials, each time, and into a cache that no other user can enter.
namespace muster::agent {

// Inputs are fetched unless the cache has them as their source is now, or had them when this job first asked.
// They stay there for as long as this process, or the program that it becomes, lives.
[[nodiscard]] Result<> bring_data(const protocol::Launch& launch, const Environment& env);
[[nodiscard]] Result<> send_outputs(const protocol::Launch& launch, const Environment& env);

}  // namespace muster::agent
