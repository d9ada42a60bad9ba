#pragma once

#include "control/state.h"
#include "model/cron.h"

// A schedule's turn and the pipeline that it starts are one change, so each turn comes once. Cluster
// documents the commands.
namespace muster::control {

[[nodiscard]] Result<> apply_schedule(State& state, CronSchedule schedule, const ZoneOffset& zone);
[[nodiscard]] Result<> pause_schedule(State& state, const std::string& name, bool paused,
                                      const ZoneOffset& zone);
[[nodiscard]] Result<> delete_schedule(State& state, const std::string& name);
void take_turn(State& state, const std::string& name, const ZoneOffset& zone);

// After one of its runs has ended. There need be no such schedule.
void start_what_is_owed(State& state, const std::string& name);

}  // namespace muster::control
