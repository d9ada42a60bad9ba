#include "server/timetable.h"

#include "control/workflows.h"
#include "os/clock.h"
#include "os/log.h"
#include "os/time_zone.h"

namespace muster::server {

void Timetable::follow(const Changes& changes) {
  if (!changes.workflows.schedules.empty()) start_over();
}

void Timetable::start_over() {
  alarm_.after(0s, [this] { look(); });
}

void Timetable::look() {
  // Timers count on a steady clock, so it looks up now and then in case the wall clock was set.
  const Instant now = os::now();
  Instant next = now + 10s;
  const auto& schedules = engine_.cluster().workflows().schedules;
  for (const auto& [name, schedule] : schedules) {
    if (schedule.next.value_or(next) <= now && engine_.writable()) {
      const Result<ZoneOffset> zone = os::find_time_zone(schedule.timing.time_zone);
      zone ? engine_.change().take_turn(name, *zone, now)
           : os::warn("schedule {} can't run: {}", name, to_text(zone.error()));
    }
    if (schedule.next > now) next = std::min(next, *schedule.next);
  }
  if (!schedules.empty()) alarm_.after(next - now, [this] { look(); });
}

}  // namespace muster::server
