#pragma once

#include <cstdint>

#include "control/state.h"

// Arrays are expanded lazily: one element at a time stands in line, and the next is made when it starts.
// So an array of a million costs what its running elements cost.
namespace muster::control {

[[nodiscard]] bool at_cap(const Job& array);

// Makes the element at `position`, out of turn if need be. Requires: it has not been made.
JobId make_element(State& state, JobId array, std::int64_t position);

void mark_ready(State& state, const Job& element, bool ready);

// Lets the array's earliest ready element stand in line, or none if the array may not start one.
void feed_array(State& state, JobId array);

// Holds each waiting element by itself instead, which makes them all. Requires: it is held, and not
// cancelled.
void hand_hold_to_elements(State& state, JobId array);

// Both keep the array's counts; the second ends the array with its last element.
void count_running(State& state, const Job& element, int change);
void count_ended_element(State& state, JobId element);

// Writes off the elements that were never made, and returns those that are live.
[[nodiscard]] std::vector<JobId> abandon_array(State& state, JobId array);

}  // namespace muster::control
