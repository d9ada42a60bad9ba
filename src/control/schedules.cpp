#include "control/schedules.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "control/own_names.h"
#include "control/pipelines.h"
#include "control/submission.h"
#include "model/text.h"

namespace muster::control {
namespace {

constexpr Duration kLateButNotMissed = 1min;

Result<CronSchedule*> edit(State& state, const std::string& name) {
  const auto found = state.workflows.schedules.find(name);
  if (found == state.workflows.schedules.end())
    return fail(ErrorCode::kNotFound, "there is no schedule " + in_quotes(name),
                "`muster schedule list` names them");
  state.workflows.changed_schedules.insert(name);
  return &found->second;
}

bool is_running(const State& state, const CronSchedule& schedule) {
  const auto run = state.workflows.pipelines.find(schedule.last_run.value_or(JobId{}));
  return run != state.workflows.pipelines.end() && !run->second.record.end;
}

Result<JobId> submit_run(State& state, const CronSchedule& schedule, Instant due) {
  PipelineSpec spec = schedule.pipeline;
  for (const PipelineJob& job : spec.jobs) MUSTER_TRY(check_sponsor(state, schedule.owner, job.spec));
  spec.env["MUSTER_SCHEDULED_AT"] = std::to_string(due.time_since_epoch() / 1s);
  return submit_pipeline(state, {.owner = schedule.owner.user,
                                 .schedule = schedule.name(),
                                 .due = due,
                                 .spec = std::make_shared<const PipelineSpec>(std::move(spec))});
}

void start_run(State& state, CronSchedule& schedule, Instant due) {
  const Result<JobId> run = submit_run(state, schedule, due);
  if (run) schedule.last_run = *run;
  schedule.remark = run ? "" : "its last run was refused: " + to_text(run.error());
}

}  // namespace

Result<> apply_schedule(State& state, CronSchedule schedule, const ZoneOffset& zone) {
  const Result<Cron> cron = Cron::parse(schedule.timing.cron);
  MUSTER_TRY(cron);
  MUSTER_TRY(check_pipeline(state, schedule.pipeline, schedule.owner.user));
  const std::string name = schedule.name();
  MUSTER_TRY(check_may_have_name(state.workflows.schedules, name, schedule.owner.user, "schedule",
                                 limits::kSchedulesOfAUser));

  const auto [entry, is_new] = state.workflows.schedules.try_emplace(name);
  const CronSchedule& before = entry->second;
  if (is_new || before.next) schedule.next = cron->next_after(state.now, zone);
  schedule.owed = before.owed;
  schedule.last_run = before.last_run;
  *edit(state, name).value() = std::move(schedule);
  return {};
}

Result<> pause_schedule(State& state, const std::string& name, bool paused, const ZoneOffset& zone) {
  const Result<CronSchedule*> found = edit(state, name);
  MUSTER_TRY(found);
  CronSchedule& schedule = **found;
  if (paused) {
    schedule.next = schedule.owed = std::nullopt;
  } else if (!schedule.next) {
    schedule.next = Cron::parse(schedule.timing.cron)->next_after(state.now, zone);
  }
  return {};
}

Result<> delete_schedule(State& state, const std::string& name) {
  MUSTER_TRY(edit(state, name));
  state.workflows.schedules.erase(name);
  return {};
}

void take_turn(State& state, const std::string& name, const ZoneOffset& zone) {
  CronSchedule* schedule = edit(state, name).value_or(nullptr);
  if (schedule == nullptr || schedule->next.value_or(Instant::max()) > state.now) return;
  const Timing& timing = schedule->timing;
  const Cron cron = Cron::parse(timing.cron).value();
  const Instant first_missed = *std::exchange(schedule->next, cron.next_after(state.now, zone));
  const Instant recent = std::max(cron.next_after(state.now - kLateButNotMissed, zone), first_missed);
  const bool is_on_time = recent <= state.now;
  const Instant due = is_on_time ? recent : first_missed;

  if (!is_on_time && timing.missed == Missed::kSkip) {
    schedule->remark = fmt::format("a run was skipped, since it was {} late", rounded(state.now - due));
  } else if (!is_running(state, *schedule) || timing.overlap == Overlap::kAllow) {
    start_run(state, *schedule, due);
  } else if (timing.overlap == Overlap::kSkip) {
    schedule->remark =
        fmt::format("a run was skipped, since pipeline {} had not ended", to_text(*schedule->last_run));
  } else {
    schedule->owed = due;
    if (timing.overlap == Overlap::kReplace)
      cancel_pipeline(state, *schedule->last_run, "its schedule's next run replaces it", {});
  }
}

void start_what_is_owed(State& state, const std::string& name) {
  const auto found = state.workflows.schedules.find(name);
  if (found == state.workflows.schedules.end() || !found->second.owed || is_running(state, found->second))
    return;
  start_run(state, **edit(state, name), *std::exchange(found->second.owed, std::nullopt));
}

}  // namespace muster::control
