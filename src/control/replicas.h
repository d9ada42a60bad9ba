#pragma once

#include "control/state.h"

namespace muster::control {

// Makes, replaces and retires the replicas of each service that has had news. Returns whether there was any.
bool tend_services(State& state);

}  // namespace muster::control
