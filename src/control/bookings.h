#pragma once

#include "control/state.h"

// Room that administrators set aside. Cluster documents each call.
namespace muster::control {

[[nodiscard]] Result<Booking> book(State& state, const BookingRequest& request, const Actor& actor);
[[nodiscard]] Result<Booking> unbook(State& state, const std::string& name);
void set_booking_timer(State& state, const Booking& booking);
[[nodiscard]] std::vector<JobId> jobs_in_the_way(const State& state, const Booking& booking);

}  // namespace muster::control
