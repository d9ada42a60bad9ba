#pragma once

#include <set>
#include <span>
#include <string>
#include <vector>

#include "control/state.h"

// The life of a pool's machines: off, starting, up, stopping, and off again. Cluster documents what a driver
// calls.
namespace muster::control {

// Gives the node a machine if a pool names it, and takes that away if none does.
void settle_machine(const State& state, Node& node);

// Requires: they are off.
void start_machines(State& state, const Pool& pool, std::span<const std::string> nodes,
                    const std::string& why);
// After its agent has connected.
void machine_joined(State& state, const std::string& name);
// After its agent has told of its health.
void heed_notice(State& state, const std::string& name);

void machine_created(State& state, const std::string& name);
void machine_gone(State& state, const std::string& name);
void provider_failed(State& state, const std::string& pool, std::span<const std::string> nodes,
                     const std::string& why);

// Stops those that have not joined in time, are lost, or have been taken back.
void stop_spoilt_machines(State& state, const Pool& pool);
// And those that have been idle for long enough, down to the pool's least.
void stop_idle_machines(State& state, const Pool& pool, const std::set<std::string>& needed);

[[nodiscard]] PoolStatus status_of(const State& state, const Pool& pool);

}  // namespace muster::control
