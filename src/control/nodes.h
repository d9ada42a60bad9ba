#pragma once

#include <span>
#include <string>

#include "control/state.h"
#include "model/error.h"

// Nodes as they join, fall silent, return, and are drained. Cluster documents each call.
namespace muster::control {

void restore_node(State& state, Node node);

// From a picture, as it was.
void copy_node(State& state, const NodePtr& node);
// Applies what the policy declares about nodes, and tells the scheduler of them all.
void configure_nodes(State& state);

void node_connected(State& state, const std::string& name, NodeReport report,
                    std::span<const TaskStatus> tasks);
void node_disconnected(State& state, const std::string& name);
void node_reported_end(State& state, const std::string& name, const TaskId& task, TaskEnd end);

// When its absence is no longer brief, and again when its grace is over.
void check_absent_node(State& state, const std::string& name);
// Its tasks are lost, and their jobs run again. `what_happened` follows the node's name.
void give_up_on(State& state, const std::string& name, const std::string& what_happened);

[[nodiscard]] Result<> drain(State& state, const std::string& name, std::string reason, const Actor& actor);
[[nodiscard]] Result<> resume(State& state, const std::string& name, const Actor& actor);
[[nodiscard]] Result<> remove_node(State& state, const std::string& name, const Actor& actor);

[[nodiscard]] Result<> check_exists(const State& state, const std::string& name);

}  // namespace muster::control
