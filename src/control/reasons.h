#pragma once

#include "control/state.h"

namespace muster::control {

// Nothing unless the job is pending.
[[nodiscard]] std::optional<Reason> reason_for(const State& state, const Job& job);

}  // namespace muster::control
