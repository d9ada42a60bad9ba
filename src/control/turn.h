#pragma once

#include "control/replicas.h"
#include "control/state.h"
#include "control/upkeep.h"
#include "control/waiting.h"

namespace muster::control {

// The span of one command: it runs at `now`, and leaves nothing that follows from it undone.
class Turn {
 public:
  Turn(State& state, Instant now) : state_(state) {
    state.now = now;
    state.scheduler.set_time(now);
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() {
    do {
      settle(state_);
    } while (tend_services(state_));
    tend_nodes(state_);
  }

 private:
  State& state_;
};

}  // namespace muster::control
