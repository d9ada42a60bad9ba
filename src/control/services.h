#pragma once

#include "control/state.h"

// Services, whose replicas are jobs. Each rule looks at a service as it stands, so a restart is no special
// case. Cluster documents the commands.
namespace muster::control {

[[nodiscard]] Result<> apply_service(State& state, ServiceSpec spec, const Sponsor& owner);
[[nodiscard]] Result<> scale_service(State& state, const std::string& name, int replicas);
[[nodiscard]] Result<> roll_back_service(State& state, const std::string& name);
[[nodiscard]] Result<> delete_service(State& state, const std::string& name);
void note_readiness(State& state, const TaskId& task, Readiness found);
void note_load(State& state, const std::string& name, double of_a_replica);

}  // namespace muster::control
