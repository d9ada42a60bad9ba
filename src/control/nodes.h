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
void index_declarations(State& state);
// Applies what the policy declares about nodes, and tells the scheduler of them all.
void configure_nodes(State& state);

void node_connected(State& state, const std::string& name, NodeReport report,
                    std::span<const TaskStatus> tasks);
void node_disconnected(State& state, const std::string& name);
void node_reported_end(State& state, const std::string& name, const TaskId& task, TaskEnd end);

// Every change to a node goes through one of these. The first keeps the scheduler's picture of it true; the
// second is for what has no bearing on that, and costs no new plan.
void put(State& state, Node node);
void amend(State& state, Node node);
void put_with_presence(State& state, Node node, Presence presence);

[[nodiscard]] Result<> drain(State& state, const std::string& name, std::string reason, const Actor& actor);
[[nodiscard]] Result<> resume(State& state, const std::string& name, const Actor& actor);
[[nodiscard]] Result<> remove_node(State& state, const std::string& name, const Actor& actor);

[[nodiscard]] Result<> check_exists(const State& state, const std::string& name);

[[nodiscard]] Result<> check_may_change(const State& state, const std::string& name, const Actor& actor);

}  // namespace muster::control
