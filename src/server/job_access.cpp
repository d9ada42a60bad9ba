#include "server/job_access.h"

#include <fmt/core.h>

#include "format/units.h"

namespace muster::server {

Result<JobPtr> find_for(Services& services, const Caller& caller, const JobRef& ref) {
  Result<JobPtr> job = services.jobs.find(ref);
  if (job && caller.job.value_or((*job)->id) != (*job)->id) {
    return fail(ErrorCode::kForbidden,
                fmt::format("the token of job {} is no good for job {}", to_text(*caller.job), to_text(ref)));
  }
  if (job && !services.identity.standing_of(caller).sees(**job)) return services.jobs.no_such_job(ref);
  return job;
}

Result<JobPtr> subject_of(Services& services, const Call& call) {
  const Result<JobRef> ref = format::parse_job_ref(call.subject);
  MUSTER_TRY(ref);
  return find_for(services, call.caller, *ref);
}

void acknowledge(Services& services, const Call& call, JobId id, std::vector<std::string> warnings,
                 std::string detail) {
  AuditRecord record = call.audit_record();
  if (record.subject.empty()) record.subject = to_text(id);
  if (!detail.empty()) record.detail = std::move(detail);
  services.commit(call, std::move(record), [&services, call, id, warnings = std::move(warnings)] {
    const Result<JobPtr> job = services.jobs.find({.id = id});
    if (!job) {
      call.refuse(job.error());
      return;
    }
    api::Job view = services.jobs.view_of(**job);
    view.warnings = warnings;
    call.reply(view);
  });
}

Result<JobRef> live_subject_of(Services& services, const Call& call) {
  const Result<JobPtr> job = subject_of(services, call);
  MUSTER_TRY(job);
  if ((*job)->ended())
    return fail(ErrorCode::kConflict, fmt::format("job {} has ended", to_text((*job)->ref())));
  return (*job)->ref();
}

Result<> acknowledge_change(Services& services, const Call& call, const Result<JobId>& changed) {
  MUSTER_TRY(changed);
  acknowledge(services, call, *changed);
  return {};
}

}  // namespace muster::server
