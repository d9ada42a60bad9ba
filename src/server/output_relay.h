#pragma once

#include "server/routes.h"

namespace muster::server {

// Answers with a task's output, pulled from its node as fast as the client takes it. If the node no longer
// has it or is gone, the answer is the tail that the store has kept.
[[nodiscard]] Result<> relay_output(Services& services, const Call& call, const Job& job,
                                    const api::OutputQuery& query);

}  // namespace muster::server
