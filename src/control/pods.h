#pragma once

#include <deque>

#include "control/state.h"

// What only Kubernetes' jobs and nodes need. Cluster documents the calls that it passes on.
namespace muster::control {

// Those resources of Kubernetes' nodes that the jobs ask for.
[[nodiscard]] Quantities resources_of_pods(const std::deque<Job>& jobs, const Config& config);
// Gives the scheduler a slot for each that the spec is the first to ask for. That costs O(nodes and jobs).
[[nodiscard]] Result<> learn_resources(State& state, const JobSpec& spec);

void set_outsiders(State& state, const std::string& node, std::vector<Outsider> outsiders);
void undo_start(State& state, JobId id, const std::string& why);
void shield(State& state, JobId id, bool is_shielded);
void reprieve(State& state, JobId id);

// Refuses what needs an agent.
[[nodiscard]] Result<> check_has_agents(const Job& job);

}  // namespace muster::control
