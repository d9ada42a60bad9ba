#include "control/workflows.h"
#include "format/api_workflows.h"
#include "model/text.h"
#include "os/clock.h"
#include "os/time_zone.h"
#include "server/admitting.h"
#include "server/workflow_access.h"

namespace muster::server {
namespace {

const std::map<std::string, CronSchedule>& schedules_of(const Services& services) {
  return services.engine.cluster().workflows().schedules;
}

Belongings belongings_of(const CronSchedule& schedule) {
  Belongings belongings{.owner = schedule.owner.user};
  for (const PipelineJob& job : schedule.pipeline.jobs) belongings.queues.insert(job.spec.queue);
  return belongings;
}

api::Schedule view_of(const CronSchedule& schedule) {
  return {.name = schedule.name(),
          .user = schedule.owner.user.name,
          .timing = schedule.timing,
          .next = schedule.next,
          .last_run = schedule.last_run,
          .remark = schedule.remark};
}

Result<const CronSchedule*> find_to_change(Services& services, const Call& call, const std::string& name) {
  const auto found = schedules_of(services).find(name);
  if (found == schedules_of(services).end() ||
      !sees(services.standing(call).sight(), call, belongings_of(found->second)))
    return fail(ErrorCode::kNotFound, "there is no schedule " + in_quotes(name),
                "`muster schedule list` names them");
  MUSTER_TRY(check_may_change(services, call, belongings_of(found->second), "schedule " + in_quotes(name)));
  return &found->second;
}

Result<> install(Services& services, const Call& call, const CronSchedule& schedule, const ZoneOffset& zone) {
  // A token may be good only for other queues than those that it has now.
  const auto before = schedules_of(services).find(schedule.name());
  if (before != schedules_of(services).end() && before->second.owner.user.uid == schedule.owner.user.uid)
    MUSTER_TRY(find_to_change(services, call, schedule.name()));
  MUSTER_TRY(services.engine.change().apply_schedule(schedule, zone, os::now()));
  AuditRecord record = call.audit_record();
  record.subject = schedule.name();
  record.detail = schedule.timing.cron;
  services.commit(call, std::move(record),
                  [call, view = view_of(schedules_of(services).at(schedule.name()))] { call.reply(view); });
  return {};
}

Result<> apply(Services& services, const Call& call) {
  Result<api::ScheduleRequest> request = call.input<api::ScheduleRequest>();
  MUSTER_TRY(request);
  const Result<ZoneOffset> zone = os::find_time_zone(request->schedule.time_zone);
  MUSTER_TRY(zone);
  const Result<std::vector<JobSpec>> jobs = permit(services, call, request->pipeline);
  MUSTER_TRY(jobs);
  const CronSchedule schedule{
      .owner = sponsor_of(call), .timing = request->schedule, .pipeline = std::move(request->pipeline)};
  return once_all_admitted(
      services, call, *jobs, schedule.owner.user,
      [&services, call, schedule, zone = *zone] { return install(services, call, schedule, zone); });
}

Result<> list(Services& services, const Call& call) {
  const Sight sight = services.standing(call).sight();
  api::ScheduleList shown;
  for (const auto& [name, schedule] : schedules_of(services)) {
    if (sees(sight, call, belongings_of(schedule))) shown.schedules.push_back(view_of(schedule));
  }
  reply_once_durable(services, call, std::move(shown));
  return {};
}

template <bool Paused>
Result<> set_paused(Services& services, const Call& call) {
  const Result<const CronSchedule*> schedule = find_to_change(services, call, call.subject);
  MUSTER_TRY(schedule);
  const Result<ZoneOffset> zone = os::find_time_zone(Paused ? "UTC" : (*schedule)->timing.time_zone);
  MUSTER_TRY(zone);
  MUSTER_TRY(services.engine.change().pause_schedule(call.subject, Paused, *zone, os::now()));
  services.commit_and_reply(call, view_of(**schedule));
  return {};
}

Result<> remove(Services& services, const Call& call) {
  const Result<const CronSchedule*> schedule = find_to_change(services, call, call.subject);
  MUSTER_TRY(schedule);
  api::Schedule last = view_of(**schedule);
  MUSTER_TRY(services.engine.change().delete_schedule(call.subject, os::now()));
  services.commit_and_reply(call, std::move(last));
  return {};
}

}  // namespace

std::vector<Route> schedule_routes() {
  return {
      {.method = "POST",
       .path = "/v1/schedules",
       .name = "applySchedule",
       .summary = "Have a pipeline submitted by a cron line, instead of any earlier one of its name.",
       .least = Role::kUser,
       .has_private_input = true,
       .input = form<api::ScheduleRequest>(),
       .output = form<api::Schedule>(),
       .handle = apply},
      {.method = "GET",
       .path = "/v1/schedules",
       .name = "listSchedules",
       .summary = "List schedules.",
       .output = form<api::ScheduleList>(),
       .handle = list},
      {.method = "POST",
       .path = "/v1/schedules/{schedule}/pause",
       .name = "pauseSchedule",
       .summary = "Start no more runs for now.",
       .least = Role::kUser,
       .output = form<api::Schedule>(),
       .handle = set_paused<true>},
      {.method = "POST",
       .path = "/v1/schedules/{schedule}/resume",
       .name = "resumeSchedule",
       .summary = "Go on, with the next run that is due from now on.",
       .least = Role::kUser,
       .output = form<api::Schedule>(),
       .handle = set_paused<false>},
      {.method = "DELETE",
       .path = "/v1/schedules/{schedule}",
       .name = "deleteSchedule",
       .summary = "Delete a schedule. A run that has begun goes on.",
       .least = Role::kUser,
       .output = form<api::Schedule>(),
       .handle = remove},
  };
}

}  // namespace muster::server
