#include <fmt/core.h>

#include "format/records.h"
#include "format/units.h"
#include "model/limits.h"
#include "os/clock.h"
#include "server/job_access.h"
#include "server/output_relay.h"
#include "sim/forecast.h"

namespace muster::server {
namespace {

Result<> why(Services& services, const Call& call) {
  const Result<JobPtr> job = subject_of(services, call);
  MUSTER_TRY(job);
  api::Job view = services.jobs.view_of(**job);
  const control::Cluster& cluster = services.engine.cluster();
  const bool waits = view.state == JobState::kPending;
  if (!waits || !sim::Forecaster::can_copy(cluster)) {
    if (waits) sim::Forecaster(cluster, os::now()).complete(view);
    call.reply(view);
    return {};
  }
  services.forecasts.run(
      [picture = cluster.picture(os::now()), view = std::move(view)]() mutable {
        sim::Forecaster(picture, 1).complete(view);
        return std::move(view);
      },
      [call](const api::Job& completed) { call.reply(completed); });
  return {};
}

Result<> list(Services& services, const Call& call) {
  Result<api::JobQuery> query = call.input<api::JobQuery>();
  MUSTER_TRY(query);
  MUSTER_TRY(check_page_size(query->limit));
  Sight sight = services.standing(call).sight();
  // The store can then skip the others' by itself.
  if (!sight.is_unlimited && sight.queues.empty() && query->user.empty())
    query->user = call.caller.actor.user.name;
  services.jobs.list(std::move(*query), std::move(sight), [call](const Result<std::string>& json) {
    json ? call.reply_json(*json) : call.refuse(json.error());
  });
  return {};
}

std::string last_lines_of(std::string_view text) {
  constexpr int kLines = 10;
  std::size_t start = text.ends_with('\n') ? text.size() - 1 : text.size();
  for (int line = 0; line < kLines && start != std::string_view::npos; ++line)
    start = start == 0 ? std::string_view::npos : text.rfind('\n', start - 1);
  return std::string(text.substr(start + 1));
}

// Of the latest few failures: a job may have thousands.
Result<> add_last_lines(store::Store& store, api::Job& job) {
  int left = 5;
  for (int number = static_cast<int>(job.attempts.size()); number > 0 && left > 0; --number) {
    std::optional<api::Blame>& blame = job.attempts[number - 1].blame;
    if (!blame) continue;
    --left;
    for (const OutputStream stream : {OutputStream::kStdout, OutputStream::kStderr}) {
      const auto tail = store.find_tail({.job = job.id, .attempt = number, .rank = blame->rank}, stream);
      MUSTER_TRY(tail);
      if (*tail && !(*tail)->text.empty()) blame->last_lines = last_lines_of((*tail)->text);
    }
  }
  return {};
}

Result<> show(Services& services, const Call& call) {
  const Result<JobPtr> job = subject_of(services, call);
  MUSTER_TRY(job);
  api::Job view = services.jobs.view_of(**job);
  if (services.standing(call).reads(**job)) {
    Result<JobSpec> spec =
        (*job)->ended() ? services.jobs.store().whole_spec((*job)->submission()) : (*job)->whole_spec();
    MUSTER_TRY(spec);
    view.spec.emplace(std::move(*spec)).env = {};
    MUSTER_TRY(add_last_lines(services.jobs.store(), view));
  }
  call.reply(view);
  return {};
}

Result<> cancel(Services& services, const Call& call) {
  const Result<JobPtr> found = subject_of(services, call);
  MUSTER_TRY(found);
  const Result<api::CancelRequest> how = call.input<api::CancelRequest>();
  MUSTER_TRY(how);
  const Job& job = **found;
  MUSTER_TRY(control::check_owner(job, job.ref(), call.caller.actor));
  if (job.ended()) {
    call.reply(services.jobs.view_of(job));
    return {};
  }
  const Result<JobId> id = services.engine.change().cancel(
      job.ref(), call.caller.actor, {.signal = how->signal, .grace = how->grace}, os::now());
  MUSTER_TRY(id);
  acknowledge(services, call, *id);
  return {};
}

// For the commands that take nothing but the job.
template <auto Change>
Result<> change_live(Services& services, const Call& call) {
  const Result<JobRef> job = live_subject_of(services, call);
  MUSTER_TRY(job);
  return acknowledge_change(services, call,
                            (services.engine.change().*Change)(*job, call.caller.actor, os::now()));
}

Result<> output(Services& services, const Call& call) {
  const Result<JobPtr> job = subject_of(services, call);
  MUSTER_TRY(job);
  if (!services.standing(call).reads(**job)) {
    return fail(ErrorCode::kForbidden, fmt::format("job {} belongs to {}", call.subject, (*job)->owner.name),
                "only its owner or an administrator may read its output");
  }
  const Result<api::OutputQuery> query = call.input<api::OutputQuery>();
  MUSTER_TRY(query);
  return relay_output(services, call, **job, *query);
}

Result<> events(Services& services, const Call& call) {
  const Result<api::EventQuery> query = call.input<api::EventQuery>();
  MUSTER_TRY(query);
  if (std::ssize(query->jobs) > limits::kPage) {
    return fail(ErrorCode::kTooLarge, fmt::format("a stream can follow up to {} named jobs", limits::kPage),
                "follow them all, or their array");
  }
  if (call.caller.job && query->jobs.empty())
    return fail(ErrorCode::kForbidden, "a job's token can follow only that job");
  if (call.caller.job || !services.standing(call).sight().is_unlimited) {
    for (const JobRef& ref : query->jobs) MUSTER_TRY(find_for(services, call.caller, ref));
  }
  Events::Warrant warrant = [&identity = services.identity, caller = call.caller] {
    const Standing standing = identity.standing_of(caller);
    const bool is_warranted =
        identity.is_still_good(caller) && (caller.job || standing.at_best() > Role::kNone);
    return is_warranted ? std::optional(standing.sight()) : std::nullopt;
  };
  if (!query->brief) return services.events.subscribe(call.exchange, query->jobs, std::move(warrant));
  if (!query->jobs.empty())
    return fail(ErrorCode::kInvalid, "a brief stream is of the whole cluster, and names no jobs");
  services.events.subscribe_briefly(call.exchange, std::move(warrant));
  return {};
}

}  // namespace

std::vector<Route> job_routes() {
  return {
      {.method = "GET",
       .path = "/v1/jobs",
       .name = "listJobs",
       .summary = "List jobs, a page at a time.",
       .input = form<api::JobQuery>(),
       .output = form<api::JobPage>(),
       .handle = list,
       .crosses_clusters = true},
      {.method = "GET",
       .path = "/v1/jobs/{job}",
       .name = "getJob",
       .summary = "Show one job, by its id or as ARRAY_INDEX.",
       .access = Access::kUsersAndJobs,
       .output = form<api::Job>(),
       .handle = show,
       .crosses_clusters = true},
      {.method = "POST",
       .path = "/v1/jobs/{job}/cancel",
       .name = "cancelJob",
       .summary = "Cancel a job. One that runs is told to stop, and ends when it has.",
       .access = Access::kUsersAndJobs,
       .least = Role::kUser,
       .on_others = OnOthers::kManagers,
       .input = form<api::CancelRequest>(),
       .output = form<api::Job>(),
       .handle = cancel,
       .crosses_clusters = true},
      {.method = "POST",
       .path = "/v1/jobs/{job}/hold",
       .name = "holdJob",
       .summary = "Keep a waiting job from starting.",
       .least = Role::kUser,
       .on_others = OnOthers::kManagers,
       .output = form<api::Job>(),
       .handle = change_live<&control::Cluster::hold>,
       .crosses_clusters = true},
      {.method = "POST",
       .path = "/v1/jobs/{job}/release",
       .name = "releaseJob",
       .summary = "Let a held job start.",
       .least = Role::kUser,
       .on_others = OnOthers::kManagers,
       .output = form<api::Job>(),
       .handle = change_live<&control::Cluster::release>,
       .crosses_clusters = true},
      {.method = "POST",
       .path = "/v1/jobs/{job}/checkpointed",
       .name = "noteCheckpoint",
       .summary = "Say that a running job has just saved its work.",
       .access = Access::kUsersAndJobs,
       .least = Role::kUser,
       .on_others = OnOthers::kAdmins,
       .output = form<api::Job>(),
       .handle = change_live<&control::Cluster::checkpointed>},
      {.method = "GET",
       .path = "/v1/jobs/{job}/why",
       .name = "explainJob",
       .summary = "Show a job with its estimated start and with advice.",
       .output = form<api::Job>(),
       .handle = why,
       .crosses_clusters = true},
      {.method = "GET",
       .path = "/v1/jobs/{job}/output",
       .name = "readOutput",
       .summary =
           "Read one task's output. The Muster-Output-Offset header says where the bytes begin: later than "
           "asked if only their end is left.",
       .access = Access::kUsersAndJobs,
       .input = form<api::OutputQuery>(),
       .media_type = "application/octet-stream",
       .handle = output,
       .crosses_clusters = true},
      {.method = "GET",
       .path = "/v1/events",
       .name = "followEvents",
       .summary = "Follow changes as server-sent events: `job` with a Job, and `node` with a Node.",
       .access = Access::kUsersAndJobs,
       .input = form<api::EventQuery>(),
       .media_type = "text/event-stream",
       .handle = events,
       .crosses_clusters = true},
  };
}

}  // namespace muster::server
