#pragma once

#include "os/fd.h"
#include "protocol/messages.h"

// A runner looks after one step on one node. It is in the job's cgroup and has only the job's rights, so
// whatever the step's user tells it to do, the job could have done itself.
namespace muster::agent {

// From the supervisor.
struct RunnerOrder {
  enum class Kind : std::uint8_t {
    kConnect,  // It comes with a connection to the step's user.
    kSignal,
    kStop,
    kJobStopping,  // The supervisor has signalled every process itself.
  };
  Kind kind = Kind::kConnect;
  Signal signal = Signal::kTerminate;
  Duration grace{};
};

// Returns when nothing of the step is left and its user has heard so, or will never ask.
// Requires: all signals are blocked.
void run_step(const protocol::Launch& job, int step, os::Fd orders);

}  // namespace muster::agent
