#pragma once

#include <cstdint>

#include "control/state.h"

// A job's life outside its attempts: what keeps it out of line, and what follows from its end.
namespace muster::control {

enum class Gate : std::uint8_t { kOpen, kHeld, kDependency, kBegin, kBackoff, kDeferred };

// The first thing of its own that keeps a job out of line. Deciding and explaining both ask this.
[[nodiscard]] Gate gate_of(const Job& job);

// Files a job that is new or restored under what it waits for. Follow with `reconsider`.
void track(State& state, const Job& job);

// Puts a job in line or takes it out, after anything that may have changed its gate or its state.
void reconsider(State& state, JobId id);

// Unless a budget keeps it out.
void stand_in_line(State& state, JobId id, std::int64_t stands_for = 1);
// Of a job that no budget keeps out. It sets a timer for when they will change, if they will.
[[nodiscard]] sched::Terms terms_for(State& state, const Job& job, WhenSpent penalty);
// Its priority may have grown.
void age(State& state, JobId id);

// Requires: it has no live attempt.
void end_job(State& state, JobId id, JobState final_state, Instant at);

// Cancels what has yet to start of a job that is to be near one that has ended. Returns whether it was so.
bool cancel_if_left_alone(State& state, JobId id);

// Passes the starts and ends of jobs on to their dependents and arrays. A loop, since chains can be long.
void settle(State& state);

}  // namespace muster::control
