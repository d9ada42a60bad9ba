#pragma once

#include <span>
#include <string>

#include "control/state.h"
#include "model/error.h"

// Nodes as they join, fall silent, return, and are drained. Cluster documents each call.
namespace muster::control {

void restore_node(State& state, Node node);

// Makes `config` the cluster's, and applies what it declares about nodes.
void configure_nodes(State& state, Config config);

void node_connected(State& state, const std::string& name, NodeReport report,
                    std::span<const TaskStatus> tasks);
void node_disconnected(State& state, const std::string& name);
void node_reported_end(State& state, const std::string& name, const TaskId& task, TaskEnd end);

// The node has been down for the whole grace period: its tasks are lost, and their jobs run again.
void give_up_on(State& state, const std::string& name);

[[nodiscard]] Result<> drain(State& state, const std::string& name, std::string reason, const Actor& actor);
[[nodiscard]] Result<> resume(State& state, const std::string& name, const Actor& actor);
[[nodiscard]] Result<> remove_node(State& state, const std::string& name, const Actor& actor);

[[nodiscard]] Result<> check_exists(const State& state, const std::string& name);

}  // namespace muster::control
