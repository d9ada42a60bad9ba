#pragma once

#include "control/state.h"

// What follows from an agent's verdict on its GPUs. Cluster documents the commands.
namespace muster::control {

void node_health_changed(State& state, const std::string& name, NodeHealth health);
[[nodiscard]] Result<> clear_health(State& state, const std::string& name, const Actor& actor);

// They may well hang otherwise, and their peers with them.
void stop_work_on_failed_gpus(State& state, const std::string& name);
// A process can be stuck in the driver until the next boot. Its job goes on without it, and its node takes no
// work until it is gone.
void write_off_stuck_tasks(State& state, const std::string& name);
// Whatever became of a task on a GPU that has failed, short of success, is that GPU's fault.
void blame_failed_gpu(const Node& node, const Task& task, TaskEnd& end);

}  // namespace muster::control
