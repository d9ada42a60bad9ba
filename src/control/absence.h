#pragma once

#include "control/state.h"

// Nodes that have fallen silent: how long they are waited for, and what follows when they are given up on.
namespace muster::control {

// Nothing if the node takes work.
[[nodiscard]] std::optional<sched::Absence> absence_of(const State& state, const NodeState& slot);

// When a node that goes down now is first looked at again.
[[nodiscard]] Instant first_check(const State& state);
// Replaces the time at which `check_absent_node` is called.
void await_node(State& state, const std::string& name, std::optional<Instant> at);
void check_absent_node(State& state, const std::string& name);
// Call it before a node's presence changes.
void note_outage(State& state);
[[nodiscard]] bool may_be_cut_off(const State& state, const std::string& name);

// Its tasks are lost, and their jobs run again. `what_happened` follows the node's name.
void give_up_on(State& state, const std::string& name, const std::string& what_happened);
[[nodiscard]] Result<> declare_lost(State& state, const std::string& name, const Actor& actor);

[[nodiscard]] Result<> revoke(State& state, const std::string& name, const Actor& actor);

}  // namespace muster::control
