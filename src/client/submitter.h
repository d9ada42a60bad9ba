#pragma once

#include "model/job_spec.h"

// What a job or a step takes over from the process that asks for it.
namespace muster::client {

// Less our credential, and less what describes the job that we may be in ourselves.
[[nodiscard]] Environment passable_environment();
[[nodiscard]] Umask own_umask();
[[nodiscard]] Ulimits own_ulimits();

}  // namespace muster::client
