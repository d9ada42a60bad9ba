#pragma once

#include "control/state.h"

// Taking nodes out of service and back without an administrator: for failed checks, quarantine, repairs and
// rolling reboots. Each rule looks at a node as it stands, so none depends on having seen an event.
namespace muster::control {

// After any change to a node.
void enrol(State& state, const Node& node);
void strike_off_rolls(State& state, const std::string& name);
// Applies the rules to the nodes that have changed or become empty, until none has more to do.
void tend_nodes(State& state);

[[nodiscard]] Result<> order_reboots(State& state, const RebootOrder& order, const Actor& actor);

}  // namespace muster::control
