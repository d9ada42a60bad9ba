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

Result<std::optional<JobId>> submitted_before(Services& services, Uid owner, const std::string& key) {
  if (key.empty()) return std::nullopt;
  if (key.size() > limits::kNameBytes) {
    return fail(ErrorCode::kTooLarge,
                fmt::format("Idempotency-Key may have up to {} bytes", limits::kNameBytes));
  }
  const auto in_flight = services.keys_in_flight.find({owner, key});
  if (in_flight != services.keys_in_flight.end()) return in_flight->second;
  return services.jobs.store().find_retry_key(owner, key);
}

void remember_key(Services& services, Uid owner, const std::string& key, JobId id) {
  if (key.empty()) return;
  services.engine.batch().retry_keys.emplace(id, key);
  services.keys_in_flight.emplace(std::pair(owner, key), id);
  services.engine.when_durable(
      [&services, entry = std::pair(owner, key)](const Result<>&) { services.keys_in_flight.erase(entry); });
}

// The cluster holds only live jobs, so it is told how the others that this one waits for have ended.
control::History history_for(Services& services, const JobSpec& spec) {
  const std::vector<Dependency> dependencies = spec.all_dependencies();
  control::History history;
  const auto look_up = [&](const JobRef& ref) {
    if (services.engine.cluster().knows(ref)) return;
    // One that is still pending here is an element that its array has just written off.
    if (const Result<JobPtr> job = services.jobs.find(ref))
      history.emplace(ref, (*job)->ended() ? (*job)->state : JobState::kCancelled);
  };
  if (!validate_dependencies(spec)) return history;
  for (const Dependency& each : dependencies) {
    look_up(each.job);
    if (each.on != Milestone::kSameIndex || !spec.array) continue;
    for (std::int64_t at = 0; at < spec.array->size(); ++at)
      look_up({.id = each.job.id, .index = spec.array->index_at(at)});
  }
  return history;
}

Result<control::Submission> submission_in(Services& services, const Call& call) {
  Result<JobSpec> spec = call.input<JobSpec>();
  MUSTER_TRY(spec);
  control::History history = history_for(services, *spec);
  return control::Submission{.spec = std::move(*spec),
                             .owner = services.identity.with_groups(call.caller.actor.user),
                             .history = std::move(history)};
}

Result<> submit(Services& services, const Call& call) {
  const User& owner = call.caller.actor.user;
  const std::string key(call.exchange->request().header("Idempotency-Key"));
  const auto earlier = submitted_before(services, owner.uid, key);
  MUSTER_TRY(earlier);
  if (const std::optional<JobId>& id = *earlier) {
    acknowledge(services, call, *id);
    return {};
  }

  Result<control::Submission> submission = submission_in(services, call);
  MUSTER_TRY(submission);
  control::Cluster& cluster = services.engine.change();
  const Result<JobId> id = cluster.submit(std::move(*submission), os::now());
  MUSTER_TRY(id);
  remember_key(services, owner.uid, key, *id);
  acknowledge(services, call, *id, cluster.warnings(*cluster.find(*id)));
  return {};
}

Result<> dry_run(Services& services, const Call& call) {
  Result<control::Submission> submission = submission_in(services, call);
  MUSTER_TRY(submission);
  services.forecasts.run([picture = services.engine.cluster().picture(os::now()),
                          job = std::move(*submission)] { return sim::dry_run(picture, job); },
                         [call](const Result<api::Job>& job) { call.reply(job); });
  return {};
}

Result<> why(Services& services, const Call& call) {
  const Result<JobPtr> job = subject_of(services, call);
  MUSTER_TRY(job);
  api::Job view = services.jobs.view_of(**job);
  if (view.state != JobState::kPending) {
    call.reply(view);
    return {};
  }
  services.forecasts.run(
      [picture = services.engine.cluster().picture(os::now()), view = std::move(view)]() mutable {
        sim::Forecaster(picture, 1).complete(view);
        return std::move(view);
      },
      [call](const api::Job& completed) { call.reply(completed); });
  return {};
}

Result<> update(Services& services, const Call& call) {
  const Result<JobRef> job = live_subject_of(services, call);
  MUSTER_TRY(job);
  const Result<JobChange> change = call.input<JobChange>();
  MUSTER_TRY(change);
  const control::History history =
      history_for(services, {.depends = change->depends.value_or(std::vector<Dependency>())});
  return acknowledge_change(
      services, call, services.engine.change().update(*job, *change, call.caller.actor, os::now(), history));
}

Result<> list(Services& services, const Call& call) {
  Result<api::JobQuery> query = call.input<api::JobQuery>();
  MUSTER_TRY(query);
  MUSTER_TRY(check_page_size(query->limit));
  services.jobs.list(std::move(*query), [call](const Result<std::string>& json) {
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
  if (may_look_inside(call.caller, **job)) {
    Result<JobSpec> spec =
        (*job)->ended() ? services.jobs.store().whole_spec((*job)->submission()) : *(*job)->spec;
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
  if (!may_look_inside(call.caller, **job)) {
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
  if (call.caller.job) {
    if (query->jobs.empty()) return fail(ErrorCode::kForbidden, "a job's token can follow only that job");
    for (const JobRef& ref : query->jobs) MUSTER_TRY(find_for(services, call.caller, ref));
  }
  return services.events.subscribe(call.exchange, query->jobs);
}

}  // namespace

std::vector<Route> job_routes() {
  return {
      {.method = "POST",
       .path = "/v1/jobs",
       .name = "submitJob",
       .summary =
           "Submit a job. It is durable when the answer comes. A repeated Idempotency-Key header gives "
           "the job that the key first made.",
       .access = Access::kUsersAndJobs,
       .input = form<JobSpec>(),
       .output = form<api::Job>(),
       .status = 201,
       .handle = submit},
      {.method = "GET",
       .path = "/v1/jobs",
       .name = "listJobs",
       .summary = "List jobs, a page at a time.",
       .input = form<api::JobQuery>(),
       .output = form<api::JobPage>(),
       .handle = list},
      {.method = "GET",
       .path = "/v1/jobs/{job}",
       .name = "getJob",
       .summary = "Show one job, by its id or as ARRAY_INDEX.",
       .access = Access::kUsersAndJobs,
       .output = form<api::Job>(),
       .handle = show},
      {.method = "POST",
       .path = "/v1/jobs/{job}/cancel",
       .name = "cancelJob",
       .summary = "Cancel a job. One that runs is told to stop, and ends when it has.",
       .access = Access::kUsersAndJobs,
       .input = form<api::CancelRequest>(),
       .output = form<api::Job>(),
       .handle = cancel},
      {.method = "POST",
       .path = "/v1/jobs/{job}/hold",
       .name = "holdJob",
       .summary = "Keep a waiting job from starting.",
       .output = form<api::Job>(),
       .handle = change_live<&control::Cluster::hold>},
      {.method = "POST",
       .path = "/v1/jobs/{job}/release",
       .name = "releaseJob",
       .summary = "Let a held job start.",
       .output = form<api::Job>(),
       .handle = change_live<&control::Cluster::release>},
      {.method = "POST",
       .path = "/v1/jobs/{job}/update",
       .name = "updateJob",
       .summary = "Change a job. One that waits keeps its place.",
       .input = form<JobChange>(),
       .output = form<api::Job>(),
       .handle = update},
      {.method = "POST",
       .path = "/v1/jobs/{job}/checkpointed",
       .name = "noteCheckpoint",
       .summary = "Say that a running job has just saved its work.",
       .access = Access::kUsersAndJobs,
       .output = form<api::Job>(),
       .handle = change_live<&control::Cluster::checkpointed>},
      {.method = "GET",
       .path = "/v1/jobs/{job}/why",
       .name = "explainJob",
       .summary = "Show a job with its estimated start and with advice.",
       .output = form<api::Job>(),
       .handle = why},
      {.method = "POST",
       .path = "/v1/dry-run",
       .name = "tryJob",
       .summary = "Say what would become of a job, without submitting it.",
       .input = form<JobSpec>(),
       .output = form<api::Job>(),
       .handle = dry_run},
      {.method = "GET",
       .path = "/v1/jobs/{job}/output",
       .name = "readOutput",
       .summary =
           "Read one task's output. The Muster-Output-Offset header says where the bytes begin: later than "
           "asked if only their end is left.",
       .access = Access::kUsersAndJobs,
       .input = form<api::OutputQuery>(),
       .media_type = "application/octet-stream",
       .handle = output},
      {.method = "GET",
       .path = "/v1/events",
       .name = "followEvents",
       .summary = "Follow changes as server-sent events: `job` with a Job, and `node` with a Node.",
       .access = Access::kUsersAndJobs,
       .input = form<api::EventQuery>(),
       .media_type = "text/event-stream",
       .handle = events},
  };
}

}  // namespace muster::server
