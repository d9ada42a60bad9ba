#include "control/bookings.h"

#include <fmt/core.h>

#include <algorithm>

#include "control/nodes.h"
#include "control/rebuild.h"
#include "model/limits.h"
#include "model/text.h"

namespace muster::control {
namespace {

Timer timer_of(const Booking& booking) {
  return {.at = booking.end, .kind = Timer::Kind::kBookingOver, .name = booking.name};
}

bool may_outlast(const Job& job, Instant time) {
  const Attempt& attempt = job.attempts.back();
  const bool leaves = attempt.leave_by.value_or(sched::kSomeDay) <= time;
  return !leaves && (!job.spec->time || attempt.start + *job.spec->time + job.spec->stop_grace() > time);
}

struct Overlap {
  std::string booking;
  Gpus gpus;
};

// What other bookings have of each node at some time during this one.
std::map<std::string, Overlap> overlaps_of(const State& state, const Booking& booking) {
  std::map<std::string, Overlap> overlaps;
  for (const Booking& other : state.bookings) {
    if (other.end <= booking.start || booking.end <= other.start) continue;
    for (const Booking::Part& part : other.parts) {
      Overlap& overlap = overlaps[part.node];
      overlap = {.booking = other.name, .gpus = overlap.gpus + part.gpus.value_or(Gpus{GpuSet::kCapacity})};
    }
  }
  return overlaps;
}

Result<> take_nodes(const State& state, const HostList& nodes, Booking& booking) {
  const std::map<std::string, Overlap> overlaps = overlaps_of(state, booking);
  for (const std::string& name : std::set<std::string, NameOrder>(nodes.names.begin(), nodes.names.end())) {
    MUSTER_TRY(check_exists(state, name));
    // Maintenance overrides whatever else was planned.
    if (const auto other = overlaps.find(name); other != overlaps.end() && !booking.open_to.empty()) {
      return fail(ErrorCode::kConflict, fmt::format("node {} is in the reservation '{}' during that time",
                                                    name, other->second.booking));
    }
    booking.parts.push_back({.node = name});
  }
  return {};
}

// First the GPUs that are sure to be free by then, on as few nodes as can be.
Result<> take_gpus(const State& state, Gpus gpus, Booking& booking) {
  struct Source {
    const std::string* node = nullptr;
    Gpus unbooked;
    Gpus sure;
  };
  std::map<std::string, Overlap> overlaps = overlaps_of(state, booking);
  std::vector<Source> sources;
  for (const auto& [name, slot] : state.nodes.in_order()) {
    const Node& node = *slot.node;
    const bool suits = booking.gpu_type.empty() || node.hardware.gpu_type == booking.gpu_type;
    Source source{.node = &name, .unbooked = node.hardware.usable_gpus().size() - overlaps[name].gpus};
    if (!suits || node.presence != Presence::kUp || node.drain || source.unbooked <= Gpus{0}) continue;
    source.sure = source.unbooked;
    for (const TaskId& task : slot.tasks) {
      const Job& job = state.job(task.job);
      if (may_outlast(job, std::max(booking.start, state.now)))
        source.sure = source.sure - job.find_task(task)->gpus.size();
    }
    sources.push_back(source);
  }
  std::ranges::sort(sources, [](const Source& a, const Source& b) {
    return a.sure != b.sure ? a.sure > b.sure : a.node != b.node && NameOrder{}(*a.node, *b.node);
  });

  Gpus wanted = gpus;
  for (const Source& source : sources) {
    if (wanted == Gpus{0}) break;
    auto part = std::ranges::find(booking.parts, *source.node, &Booking::Part::node);
    if (part == booking.parts.end()) part = booking.parts.insert(part, {.node = *source.node});
    const Gpus taken = std::min(wanted, source.unbooked);
    part->gpus = part->gpus.value_or(Gpus{}) + taken;
    wanted = wanted - taken;
  }
  if (wanted == Gpus{0}) return {};
  return fail(ErrorCode::kConflict,
              fmt::format("only {} of that kind are up and not reserved during that time",
                          counted((gpus - wanted).count, "GPU")));
}

Result<> check(const State& state, const BookingRequest& request, const Booking& booking) {
  MUSTER_TRY(validate_name("reservation", request.name));
  if (std::ranges::count(state.bookings, request.name, &Booking::name) > 0) {
    return fail(ErrorCode::kConflict, fmt::format("there is a reservation '{}' already", request.name),
                "delete it, or choose another name");
  }
  if (state.bookings.size() == limits::kBookings)
    return fail(ErrorCode::kTooLarge,
                fmt::format("there can be {} reservations at a time", limits::kBookings));
  if (request.nodes.names.empty() == (request.gpus == Gpus{0}))
    return fail(ErrorCode::kInvalid, "a reservation is either of nodes or of a number of GPUs");
  if (booking.open_to.empty() != request.maintenance)
    return fail(ErrorCode::kInvalid, "a reservation is either for users and queues, or for maintenance");
  if (request.duration == 0s || booking.end <= state.now)
    return fail(ErrorCode::kInvalid, "the reservation would be over already",
                "check its start and its duration");
  for (const std::string& queue : request.queues) {
    if (state.policy->find_queue(queue) == nullptr)
      return std::unexpected(state.policy->leaf_for(queue.empty() ? "?" : queue, {}).error());
  }
  return {};
}

void note_change(State& state) {
  state.changed_bookings = true;
  rebuild_scheduler(state, state.policy);
}

}  // namespace

Result<Booking> book(State& state, const BookingRequest& request, const Actor& actor) {
  const Instant start = request.start.value_or(state.now);
  Booking booking{.name = request.name,
                  .start = start,
                  .end = start + request.duration,
                  .open_to = {.users = request.users, .queues = request.queues},
                  .gpu_type = request.gpu_type,
                  .by = actor.user.name};
  MUSTER_TRY(check(state, request, booking));
  MUSTER_TRY(request.gpus == Gpus{0} ? take_nodes(state, request.nodes, booking)
                                     : take_gpus(state, request.gpus, booking));
  state.bookings.push_back(booking);
  set_booking_timer(state, booking);
  note_change(state);
  return booking;
}

Result<Booking> unbook(State& state, const std::string& name) {
  const auto found = std::ranges::find(state.bookings, name, &Booking::name);
  if (found == state.bookings.end()) {
    std::vector<std::string> names(state.bookings.size());
    std::ranges::transform(state.bookings, names.begin(), &Booking::name);
    return fail(ErrorCode::kNotFound, "there is no reservation " + in_quotes(name), suggest(name, names));
  }
  Booking gone = std::move(*found);
  state.bookings.erase(found);
  state.timers.erase(timer_of(gone));
  note_change(state);
  return gone;
}

void mend_bookings(State& state) {
  bool moved = false;
  for (Booking& booking : state.bookings) {
    Booking mended = booking;
    Gpus lost;
    std::erase_if(mended.parts, [&](const Booking::Part& part) {
      const NodeState* slot = state.nodes.find(part.node);
      const bool is_gone = slot == nullptr || slot->node->drain ||
                           (slot->node->presence == Presence::kDown && !slot->check_at);
      if (is_gone) lost = lost + part.gpus.value_or(Gpus{});
      return is_gone && part.gpus;
    });
    if (lost == Gpus{0} || booking.open_to.empty() || !take_gpus(state, lost, mended)) continue;
    booking = std::move(mended);
    moved = true;
  }
  if (moved) note_change(state);
}

void set_booking_timer(State& state, const Booking& booking) { state.timers.insert(timer_of(booking)); }

std::vector<JobId> jobs_in_the_way(const State& state, const Booking& booking) {
  std::set<JobId> all;
  for (const Booking::Part& part : booking.parts) {
    const NodeState* slot = state.nodes.find(part.node);
    if (slot == nullptr) continue;
    std::vector<JobId> here;
    Gpus left = slot->node->hardware.usable_gpus().size();
    for (const TaskId& task : slot->tasks) {
      const Job& job = state.job(task.job);
      const Queue* queue = state.policy->find_queue(job.spec->queue);
      if (!may_outlast(job, std::max(booking.start, state.now)) ||
          (queue != nullptr && includes(booking.open_to, job.owner, *queue)))
        continue;
      here.push_back(job.id);
      left = left - job.find_task(task)->gpus.size();
    }
    if (!part.gpus || left < *part.gpus) all.insert(here.begin(), here.end());
  }
  return {all.begin(), all.end()};
}

}  // namespace muster::control
