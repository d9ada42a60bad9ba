// Queues and reservations.
#include "format/records.h"
#include "model/text.h"
#include "os/clock.h"
#include "server/routes.h"

namespace muster::server {
namespace {

api::Reservation view_of(const Services& services, const Booking& booking) {
  return {.booking = booking, .jobs_in_the_way = services.engine.cluster().jobs_in_the_way(booking)};
}

Result<> acknowledge(Services& services, const Call& call, const Result<Booking>& booking) {
  MUSTER_TRY(booking);
  services.commit_and_reply(call, view_of(services, *booking));
  return {};
}

Result<> list_queues(Services& services, const Call& call) {
  const control::Cluster& cluster = services.engine.cluster();
  call.reply(api::QueueList{.queues = cluster.queues(os::now()), .warnings = cluster.doubts()});
  return {};
}

Result<> list_reservations(Services& services, const Call& call) {
  api::ReservationList list;
  for (const Booking& booking : services.engine.cluster().bookings())
    list.reservations.push_back(view_of(services, booking));
  call.reply(list);
  return {};
}

Result<> reserve(Services& services, const Call& call) {
  const Result<BookingRequest> request = call.input<BookingRequest>();
  MUSTER_TRY(request);
  return acknowledge(services, call, services.engine.change().book(*request, call.caller.actor, os::now()));
}

Result<> unreserve(Services& services, const Call& call) {
  return acknowledge(services, call, services.engine.change().unbook(call.subject, os::now()));
}

}  // namespace

Result<> check_queue(const Services& services, const std::string& name) {
  if (name.empty() || services.engine.cluster().policy().find_queue(name) != nullptr) return {};
  return fail(ErrorCode::kInvalid, "there is no queue " + in_quotes(name), "`muster queues` lists them");
}

std::set<std::string> queues_within(const Policy& policy, const std::string& name) {
  std::set<std::string> within;
  for (const Queue& queue : policy.queues()) {
    if (!name.empty() && queue.is_within(name)) within.insert(queue.name());
  }
  return within;
}

std::vector<Route> sharing_routes() {
  return {
      {.method = "GET",
       .path = "/v1/queues",
       .name = "listQueues",
       .summary = "The tree of queues, with the guarantee, use, borrowing and demand of each.",
       .output = form<api::QueueList>(),
       .handle = list_queues},
      {.method = "GET",
       .path = "/v1/reservations",
       .name = "listReservations",
       .summary = "List the reservations that are not over.",
       .output = form<api::ReservationList>(),
       .handle = list_reservations},
      {.method = "POST",
       .path = "/v1/reservations",
       .name = "createReservation",
       .summary = "Set nodes or GPUs aside for a period.",
       .least = Role::kOperator,
       .input = form<BookingRequest>(),
       .output = form<api::Reservation>(),
       .status = 201,
       .handle = reserve},
      {.method = "DELETE",
       .path = "/v1/reservations/{reservation}",
       .name = "deleteReservation",
       .summary = "End a reservation.",
       .least = Role::kOperator,
       .output = form<api::Reservation>(),
       .handle = unreserve},
  };
}

}  // namespace muster::server
