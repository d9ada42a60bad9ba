#include <fmt/core.h>

#include <algorithm>

#include "control/workflows.h"
#include "format/api_workflows.h"
#include "format/units.h"
#include "model/text.h"
#include "os/clock.h"
#include "server/admitting.h"
#include "server/workflow_access.h"

namespace muster::server {
namespace {

Belongings belongings_of(const Pipeline& pipeline) { return {pipeline.owner, pipeline.queues}; }

JobState state_of(const PipelineMember& member, const Engine& engine) {
  const JobPtr job = is_final(member.state) ? nullptr : engine.durable().find(member.job);
  return job ? job->state : member.state;
}

api::Pipeline outline_of(const Pipeline& pipeline, const Engine& engine) {
  api::Pipeline view{.id = pipeline.id,
                     .name = pipeline.name,
                     .user = pipeline.owner.name,
                     .schedule = pipeline.schedule,
                     .submit = pipeline.submit,
                     .end = pipeline.end,
                     .size = static_cast<int>(pipeline.members.size())};
  for (const PipelineMember& member : pipeline.members) {
    const JobState state = state_of(member, engine);
    if (state != JobState::kPending) view.state = JobState::kRunning;
    view.completed += state == JobState::kCompleted ? 1 : 0;
    view.failed += state == JobState::kFailed || state == JobState::kTimeout ? 1 : 0;
  }
  if (pipeline.end) view.state = pipeline.final_state();
  return view;
}

std::string remark_on(Services& services, const PipelineMember& member) {
  if (member.state == JobState::kCompleted) return {};
  const Result<JobPtr> job = services.jobs.find({.id = member.job});
  if (!job) return {};
  return services.engine.cluster()
      .reason(**job, os::now())
      .value_or(Reason{.text = (*job)->why_ended()})
      .text;
}

api::Pipeline view_of(Services& services, const Pipeline& pipeline) {
  constexpr int kRemarks = 200;
  api::Pipeline view = outline_of(pipeline, services.engine);
  const PipelineGraph graph = PipelineGraph::of(*pipeline.spec).value();
  std::vector<int> listed_at(pipeline.members.size());
  int remarks = 0;
  for (const int position : graph.in_order()) {
    const PipelineMember& member = pipeline.members[position];
    const PipelineJob& job = pipeline.spec->jobs[position];
    listed_at[position] = static_cast<int>(view.jobs.size());
    api::PipelineNode node{.name = job.spec.name,
                           .label = job.label(),
                           .job = member.job,
                           .state = state_of(member, services.engine),
                           .skipped = member.is_skipped,
                           .runs = member.runs};
    if (remarks < kRemarks) node.remark = remark_on(services, member);
    remarks += node.remark.empty() ? 0 : 1;
    for (const auto& [from, on] : graph.edges_to(position)) {
      std::vector<int>& unless_completed = on == Milestone::kFailed ? node.after_failure : node.after_any;
      (on == Milestone::kCompleted ? node.after : unless_completed).push_back(listed_at[from]);
    }
    view.jobs.push_back(std::move(node));
  }
  return view;
}

// As it is stored.
Result<PipelinePtr> find(Services& services, const Call& call, const std::string& text) {
  const Result<std::int64_t> id = format::parse_integer(text, 1, INT64_MAX);
  MUSTER_TRY(id);
  Result<PipelinePtr> pipeline = services.jobs.store().find_pipeline(static_cast<JobId>(*id));
  MUSTER_TRY(pipeline);
  if (*pipeline && sees(services.standing(call).sight(), call, belongings_of(**pipeline))) return pipeline;
  return fail(ErrorCode::kNotFound, "there is no pipeline " + text,
              "`muster pipeline list --all` names them");
}

Result<> reply_with(Services& services, const Call& call, const std::string& id) {
  const Result<PipelinePtr> pipeline = find(services, call, id);
  MUSTER_TRY(pipeline);
  call.reply(view_of(services, **pipeline));
  return {};
}

void acknowledge(Services& services, const Call& call, JobId id, std::string detail = {}) {
  AuditRecord record = call.audit_record();
  record.subject = to_text(id);
  record.detail = std::move(detail);
  services.commit(call, std::move(record), [&services, call, id] {
    if (const Result<> replied = reply_with(services, call, to_text(id)); !replied)
      call.refuse(replied.error());
  });
}

// The key is kept with its first job, whose id follows its own. Returns whether it has answered.
Result<bool> answer_repeat(Services& services, const Call& call, const std::string& key) {
  const auto first = submitted_before(services, call.caller.actor.user.uid, key);
  MUSTER_TRY(first);
  if (*first)
    acknowledge(services, call, JobId{std::to_underlying(**first) - 1}, "a repeat, which made no job");
  return first->has_value();
}

Result<> submit(Services& services, const Call& call) {
  const std::string key(call.exchange->request().header("Idempotency-Key"));
  Result<PipelineSpec> spec = call.input<PipelineSpec>();
  MUSTER_TRY(spec);
  const Result<std::vector<JobSpec>> jobs = permit(services, call, *spec);
  MUSTER_TRY(jobs);
  return once_all_admitted(
      services, call, *jobs, call.caller.actor.user,
      [&services, call, key, spec = std::move(*spec)]() -> Result<> {
        const Result<bool> is_repeat = answer_repeat(services, call, key);
        MUSTER_TRY(is_repeat);
        if (*is_repeat) return {};
        MUSTER_TRY(services.headroom.check(services.engine.cluster(), os::now()));
        const Result<JobId> id =
            services.engine.change().submit_pipeline(spec, call.caller.actor.user, os::now());
        MUSTER_TRY(id);
        remember_key(services, call.caller.actor.user.uid, key, JobId{std::to_underlying(*id) + 1});
        acknowledge(services, call, *id,
                    fmt::format("{}, of {}", in_quotes(spec.name), counted(std::ssize(spec.jobs), "job")));
        return {};
      });
}

Result<> show(Services& services, const Call& call) { return reply_with(services, call, call.subject); }

Result<> list(Services& services, const Call& call) {
  const Result<api::PipelineQuery> query = call.input<api::PipelineQuery>();
  MUSTER_TRY(query);
  MUSTER_TRY(check_page_size(query->limit));
  const auto read = [query = *query](store::Store& store) {
    return store.pipelines_before(JobId{INT64_MAX}, !query.all, limits::kPage);
  };
  services.jobs.read_aside(
      read, [&services, call, limit = query->limit](const Result<std::vector<PipelinePtr>>& found) {
        if (!found) {
          call.refuse(found.error());
          return;
        }
        const Sight sight = services.standing(call).sight();
        api::PipelineList shown;
        for (const PipelinePtr& pipeline : *found) {
          if (std::ssize(shown.pipelines) < limit && sees(sight, call, belongings_of(*pipeline)))
            shown.pipelines.push_back(outline_of(*pipeline, services.engine));
        }
        call.reply(shown);
      });
  return {};
}

Result<> cancel(Services& services, const Call& call) {
  const Result<PipelinePtr> pipeline = find(services, call, call.subject);
  MUSTER_TRY(pipeline);
  MUSTER_TRY(check_may_change(services, call, belongings_of(**pipeline), "pipeline " + call.subject));
  services.engine.change().cancel_pipeline((*pipeline)->id, call.caller.actor.user, os::now());
  acknowledge(services, call, (*pipeline)->id);
  return {};
}

// It submits jobs in its owner's name, so it is theirs alone to ask for.
Result<> rerun(Services& services, const Call& call) {
  const Result<PipelinePtr> found = find(services, call, call.subject);
  MUSTER_TRY(found);
  const PipelinePtr& pipeline = *found;
  if (pipeline->owner.uid != call.caller.actor.user.uid)
    return fail(ErrorCode::kForbidden,
                fmt::format("pipeline {} belongs to {}", call.subject, pipeline->owner.name),
                "only its owner may run it again");
  PipelineSpec spec = *pipeline->spec;
  const Result<std::vector<JobSpec>> jobs = permit(services, call, spec);
  MUSTER_TRY(jobs);
  return once_all_admitted(services, call, *jobs, pipeline->owner, [&services, call]() -> Result<> {
    const Result<PipelinePtr> latest = find(services, call, call.subject);
    MUSTER_TRY(latest);
    MUSTER_TRY(services.headroom.check(services.engine.cluster(), os::now()));
    MUSTER_TRY(services.engine.change().rerun_pipeline(**latest, os::now()));
    acknowledge(services, call, (*latest)->id);
    return {};
  });
}

}  // namespace

std::vector<Route> pipeline_routes() {
  return {
      {.method = "POST",
       .path = "/v1/pipelines",
       .name = "submitPipeline",
       .summary =
           "Submit all jobs of a pipeline, or none. It takes an Idempotency-Key header, as a job does.",
       .least = Role::kUser,
       .has_private_input = true,
       .input = form<PipelineSpec>(),
       .output = form<api::Pipeline>(),
       .status = 201,
       .handle = submit},
      {.method = "GET",
       .path = "/v1/pipelines",
       .name = "listPipelines",
       .summary = "List the newest pipelines.",
       .input = form<api::PipelineQuery>(),
       .output = form<api::PipelineList>(),
       .handle = list},
      {.method = "GET",
       .path = "/v1/pipelines/{pipeline}",
       .name = "getPipeline",
       .summary = "Show one pipeline, with its graph.",
       .output = form<api::Pipeline>(),
       .handle = show},
      {.method = "POST",
       .path = "/v1/pipelines/{pipeline}/cancel",
       .name = "cancelPipeline",
       .summary = "Cancel all its jobs.",
       .least = Role::kUser,
       .output = form<api::Pipeline>(),
       .handle = cancel},
      {.method = "POST",
       .path = "/v1/pipelines/{pipeline}/rerun",
       .name = "rerunPipeline",
       .summary = "Once it has ended, submit anew what went wrong and what follows from that.",
       .least = Role::kUser,
       .output = form<api::Pipeline>(),
       .handle = rerun},
  };
}

}  // namespace muster::server
