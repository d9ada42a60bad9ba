// Submitting jobs, and changing them. All that is asked for passes the same checks.
#include <fmt/core.h>

#include "format/records.h"
#include "model/admission_rules.h"
#include "model/limits.h"
#include "model/text.h"
#include "os/clock.h"
#include "server/admitting.h"
#include "server/job_access.h"
#include "server/submitting.h"
#include "sim/forecast.h"

namespace muster::server {
namespace {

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

Result<JobSpec> permitted_spec(Services& services, const Call& call) {
  Result<JobSpec> spec = call.input<JobSpec>();
  MUSTER_TRY(spec);
  MUSTER_TRY(permit(services, call, *spec));
  return spec;
}

control::Submission submission_of(Services& services, const Call& call, JobSpec spec) {
  control::History history = history_for(services, spec);
  return {.spec = std::move(spec), .owner = call.caller.actor.user, .history = std::move(history)};
}

// All that everyone could see of it anyway, and what it runs in.
std::string summary_of(const Job& job) {
  const JobSpec& spec = *job.spec;
  std::string text = fmt::format("{} in queue {}, priority {}, {}", in_quotes(job.name()), spec.queue,
                                 spec.priority, gpus_text(spec.total_gpus()));
  if (spec.array) text += ", an array of " + std::to_string(spec.array->size());
  if (!spec.container.image.empty()) text += ", in " + spec.container.image;
  if (const std::set<std::string> names = spec.secret_names(); !names.empty())
    text += ", with the secrets " + joined(std::vector(names.begin(), names.end()), ", ");
  return text;
}

// Returns whether it has answered.
Result<bool> answer_repeat(Services& services, const Call& call, const std::string& key) {
  const auto earlier = submitted_before(services, call.caller.actor.user.uid, key);
  MUSTER_TRY(earlier);
  if (const std::optional<JobId>& id = *earlier)
    acknowledge(services, call, *id, {}, "a repeat, which made no job");
  return earlier->has_value();
}

// It calls back later.
void foresee(Services& services, Result<control::Submission> job,
             std::function<void(Result<api::Job>)> then) {
  const control::Cluster& cluster = services.engine.cluster();
  if (job && sim::Forecaster::can_copy(cluster)) {
    services.forecasts.run(
        [picture = cluster.picture(os::now()), job = std::move(*job)] { return sim::dry_run(picture, job); },
        std::move(then));
    return;
  }
  Result<api::Job> outlook =
      job ? sim::dry_run(cluster, std::move(*job), os::now()) : std::unexpected(job.error());
  services.forecasts.run([outlook = std::move(outlook)] { return outlook; }, std::move(then));
}

}  // namespace

void foresee_here(Services& services, const Call& call, JobSpec spec,
                  std::function<void(Result<api::Job>)> then) {
  Result<> allowed = permit(services, call, spec);
  if (allowed && !spec.secret_names().empty())
    allowed = services.secrets.check_are_there(spec, call.caller.actor.user);
  foresee(services,
          allowed ? Result<control::Submission>(submission_of(services, call, std::move(spec)))
                  : std::unexpected(allowed.error()),
          std::move(then));
}

Result<> submit_here(Services& services, const Call& call, const std::string& key) {
  const Result<bool> is_repeat = answer_repeat(services, call, key);
  MUSTER_TRY(is_repeat);
  if (*is_repeat) return {};
  MUSTER_TRY(services.headroom.check(services.engine.cluster(), os::now()));
  Result<JobSpec> spec = permitted_spec(services, call);
  MUSTER_TRY(spec);

  const auto accept = [&services, call, key, waits = services.security().admission.webhook.has_value()](
                          JobSpec admitted) -> Result<> {
    const Result<bool> was_overtaken = waits ? answer_repeat(services, call, key) : false;
    MUSTER_TRY(was_overtaken);
    if (*was_overtaken) return {};
    control::Submission submission = submission_of(services, call, std::move(admitted));
    control::Cluster& cluster = services.engine.change();
    const Result<JobId> id = cluster.submit(std::move(submission), os::now());
    MUSTER_TRY(id);
    remember_key(services, call.caller.actor.user.uid, key, *id);
    const Job& job = *cluster.find(*id);
    acknowledge(services, call, *id, cluster.warnings(job), summary_of(job));
    return {};
  };
  return once_admitted(services, call, std::move(*spec), call.caller.actor.user, accept);
}

namespace {

Result<> submit(Services& services, const Call& call) {
  return submit_here(services, call, std::string(call.exchange->request().header("Idempotency-Key")));
}

Result<> dry_run(Services& services, const Call& call) {
  Result<JobSpec> spec = permitted_spec(services, call);
  MUSTER_TRY(spec);
  return once_admitted(services, call, std::move(*spec), call.caller.actor.user,
                       [&services, call](JobSpec admitted) {
                         foresee(services, submission_of(services, call, std::move(admitted)),
                                 [call](const Result<api::Job>& job) { call.reply(job); });
                         return Result<>();
                       });
}

// What a manager can't do to another's job, since it would reach its files, its variables or its output.
Result<> check_stays_outside(const Standing& standing, const Job& job, const JobChange& change,
                             const JobSpec& after) {
  if (standing.owns(job) || standing.in_cluster() == Role::kAdmin) return {};
  const auto refusal = [](std::string_view what) {
    return fail(ErrorCode::kForbidden, fmt::format("only a job's owner or an administrator may {}", what));
  };
  const JobSpec& before = *job.spec;
  if (change.output || change.error || change.notes) return refusal("change its output, error or notes");
  if (change.name && (before.output + before.error + before.input).contains("{name"))
    return refusal("change a name that is part of its paths");
  if (after.queue == before.queue) return {};
  if (!before.secret_names().empty()) return refusal("move it to another queue, whose secrets it might get");
  if (!standing.reads(job) && standing.in_queue(after.queue) == Role::kAdmin)
    return refusal("move it to a queue in which you could read it");
  return {};
}

// Settles its queue.
Result<> check_may_change(const Standing& standing, const Job& job, const JobChange& change, JobSpec& after) {
  if (!change.queue && !change.priority) return check_stays_outside(standing, job, change, after);
  const Result<const Queue*> leaf = standing.leaf_for(after.queue);
  MUSTER_TRY(leaf);
  after.queue = (*leaf)->name();
  MUSTER_TRY(check_stays_outside(standing, job, change, after));
  return standing.check_may_submit(**leaf, after.priority);
}

// The fields that it names, with the values of those that say who gets what.
std::string summary_of(const JobChange& change) {
  JobChange shown = change;
  for (std::optional<std::string>* path : {&shown.output, &shown.error}) {
    if (*path) *path = "...";
  }
  if (shown.notes) shown.notes->erase("command");
  return format::to_json(shown, format::JsonWriter::Style::kPublic);
}

Result<> update(Services& services, const Call& call) {
  const Result<JobRef> ref = live_subject_of(services, call);
  MUSTER_TRY(ref);
  const JobPtr job = subject_of(services, call).value();
  MUSTER_TRY(control::check_owner(*job, *ref, call.caller.actor));
  Result<JobChange> change = call.input<JobChange>();
  MUSTER_TRY(change);
  // An earlier change may not be durable yet.
  const auto present = [&services, job]() -> const Job& {
    const Job* live = services.engine.cluster().find(job->id);
    return live == nullptr ? *job : *live;
  };
  const std::shared_ptr<const JobSpec> before = present().spec;
  Result<JobSpec> after = changed(present().whole_spec(), *change);
  MUSTER_TRY(after);
  MUSTER_TRY(check_may_change(services.standing(call), *job, *change, *after));
  if (change->queue) change->queue = after->queue;

  const auto apply = [&services, call, ref = *ref, change = *change, present,
                      before](const JobSpec&) -> Result<> {
    if (present().spec != before)
      return fail(ErrorCode::kConflict, "the job was changed meanwhile", "try again");
    const control::History history =
        history_for(services, {.depends = change.depends.value_or(std::vector<Dependency>())});
    const Result<JobId> id =
        services.engine.change().update(ref, change, call.caller.actor, os::now(), history);
    MUSTER_TRY(id);
    acknowledge(services, call, *id, {}, summary_of(change));
    return {};
  };
  return once_admitted(services, call, std::move(*after), job->owner, apply);
}

}  // namespace

std::vector<Route> submit_routes() {
  return {
      {.method = "POST",
       .path = "/v1/jobs",
       .name = "submitJob",
       .summary =
           "Submit a job. It is durable when the answer comes. A repeated Idempotency-Key header gives "
           "the job that the key first made.",
       .access = Access::kUsersAndJobs,
       .least = Role::kUser,
       .has_private_input = true,
       .input = form<JobSpec>(),
       .output = form<api::Job>(),
       .status = 201,
       .handle = submit,
       .crosses_clusters = true},
      {.method = "POST",
       .path = "/v1/jobs/{job}/update",
       .name = "updateJob",
       .summary = "Change a job. One that waits keeps its place.",
       .least = Role::kUser,
       .on_others = OnOthers::kManagers,
       .has_private_input = true,
       .input = form<JobChange>(),
       .output = form<api::Job>(),
       .handle = update,
       .crosses_clusters = true},
      {.method = "POST",
       .path = "/v1/dry-run",
       .name = "tryJob",
       .summary = "Say what would become of a job, without submitting it.",
       .least = Role::kUser,
       .has_private_input = true,
       .input = form<JobSpec>(),
       .output = form<api::Job>(),
       .handle = dry_run,
       .crosses_clusters = true},
  };
}

}  // namespace muster::server
