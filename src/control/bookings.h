#pragma once

#include "control/state.h"

// Room that administrators set aside. Cluster documents each call.
namespace muster::control {

[[nodiscard]] Result<Booking> book(State& state, const BookingRequest& request, const Actor& actor);
[[nodiscard]] Result<Booking> unbook(State& state, const std::string& name);
// Moves GPUs that muster chose off nodes that are drained or given up on, where others can be had.
void mend_bookings(State& state);
void set_booking_timer(State& state, const Booking& booking);
[[nodiscard]] std::vector<JobId> jobs_in_the_way(const State& state, const Booking& booking);

}  // namespace muster::control
