#pragma once

#include "control/state.h"

// Orders to fetch inputs, and their ends. None of this is stored: after a restart they are fetched again,
// which costs a node that has them only a look at the source.
namespace muster::control {

void order_fetches(State& state, const sched::Stage& stage);
// If the job is in line, a failure is that of an attempt.
void fetch_ended(State& state, const std::string& node, JobId submission, TaskEnd end);
// Its agent has gone; and has returned with that one still under way.
void interrupt_fetches(State& state, const std::string& node);
void adopt_fetch(State& state, const std::string& node, const TaskId& task);
// Those that were ordered while it was away. `known` is what its agent has told of.
void repeat_fetches(State& state, const std::string& node, const std::set<TaskId>& known);
// The job or the array has ended.
void abandon_fetches(State& state, const Job& job);
void note_cached(State& state, const std::string& node, std::vector<std::string> keys);
// Why a job that has inputs, and is in line, waits.
[[nodiscard]] Reason reason_with_inputs(const State& state, const Job& job);

}  // namespace muster::control
