// Steps, and what else can be done to a job that runs.
#include <fmt/core.h>

#include <algorithm>

#include "format/api_steps.h"
#include "model/limits.h"
#include "os/clock.h"
#include "server/job_access.h"

namespace muster::server {
namespace {

// Answers, unless the step is to wait. Returns whether it has.
bool try_step(Services& services, const Call& call, JobId id, const StepRequest& request) {
  Result<Step> step = services.engine.change().start_step({.id = id}, call.caller.actor, request, os::now());
  if (!step) {
    const Job* job = services.engine.cluster().find(id);
    if (request.wait && step.error().code == ErrorCode::kConflict && job->live_attempt() != nullptr)
      return false;
    call.refuse(step.error());
    return true;
  }
  const Job& job = *services.engine.cluster().find(id);
  api::StartedStep started{
      .step = std::move(*step), .job = api::view_of(job, {}), .grace = job.spec->stop_grace()};
  started.job.attempts.back().steps.clear();
  services.commit_and_reply(call, std::move(started));
  return true;
}

Result<> start_step(Services& services, const Call& call) {
  const Result<JobPtr> job = subject_of(services, call);
  MUSTER_TRY(job);
  if ((*job)->ended()) return fail(ErrorCode::kNotFound, fmt::format("job {} has ended", call.subject));
  Result<StepRequest> request = call.input<StepRequest>();
  MUSTER_TRY(request);
  const JobId id = (*job)->id;
  if (try_step(services, call, id, *request)) return {};
  services.waiting_steps[id].push_back({.call = call, .request = std::move(*request)});
  call.exchange->on_hang_up([&services, id, exchange = call.exchange.get()] {
    const auto waiting = services.waiting_steps.find(id);
    if (waiting == services.waiting_steps.end()) return;
    waiting->second.remove_if([&](const WaitingStep& each) { return each.call.exchange.get() == exchange; });
  });
  return {};
}

// For those that have nothing left to do once the job has ended.
template <class Input, class Change>
Result<> change_unless_ended(Services& services, const Call& call, const Change& change) {
  const Result<JobPtr> job = subject_of(services, call);
  MUSTER_TRY(job);
  const Result<Input> input = call.input<Input>();
  MUSTER_TRY(input);
  MUSTER_TRY(control::check_owner(**job, (*job)->ref(), call.caller.actor));
  if ((*job)->ended()) return acknowledge_change(services, call, (*job)->id);
  return acknowledge_change(services, call, change(services.engine.change(), (*job)->ref(), *input));
}

Result<> check_message(const TaskEnd& end) {
  if (end.message.size() <= limits::kNoteBytes) return {};
  return fail(ErrorCode::kTooLarge, fmt::format("message may have up to {} bytes", limits::kNoteBytes));
}

Result<> end_step(Services& services, const Call& call) {
  return change_unless_ended<api::StepEnd>(
      services, call,
      [&](control::Cluster& cluster, const JobRef& job, const api::StepEnd& told) -> Result<JobId> {
        MUSTER_TRY(check_message(told.end));
        Result<JobId> ended = cluster.end_step(
            job, call.caller.actor, {.step = told.step, .attempt = told.attempt}, told.end, os::now());
        if (!ended || !told.finish_job) return ended;
        return cluster.finish(job, call.caller.actor, told.end, os::now());
      });
}

Result<> cancel_step(Services& services, const Call& call) {
  return change_unless_ended<api::StepCancel>(
      services, call, [&](control::Cluster& cluster, const JobRef& job, const api::StepCancel& how) {
        return cluster.cancel_step(job, call.caller.actor, {.step = how.step, .attempt = how.attempt},
                                   {.signal = how.signal, .grace = how.grace}, os::now());
      });
}

Result<> finish(Services& services, const Call& call) {
  return change_unless_ended<TaskEnd>(
      services, call, [&](control::Cluster& cluster, const JobRef& job, const TaskEnd& end) -> Result<JobId> {
        MUSTER_TRY(check_message(end));
        return cluster.finish(job, call.caller.actor, end, os::now());
      });
}

Result<> attach(Services& services, const Call& call) {
  const Result<JobPtr> found = subject_of(services, call);
  MUSTER_TRY(found);
  const Job& job = **found;
  MUSTER_TRY(control::check_owner(job, job.ref(), call.caller.actor));
  const Result<api::StepAddress> where = call.input<api::StepAddress>();
  MUSTER_TRY(where);
  if (call.exchange->request().header("Upgrade") != protocol::kStepUpgrade)
    return fail(ErrorCode::kInvalid, fmt::format("this server's steps speak {}", protocol::kStepUpgrade));

  const TaskId id{.job = job.id, .attempt = where->attempt, .rank = where->rank};
  const Task* task = job.find_task(id);
  if (task == nullptr || task->end)
    return fail(ErrorCode::kNotFound, fmt::format("job {} has ended there", call.subject));
  if (std::ranges::count(job.attempts.back().steps, where->step, &Step::number) == 0)
    return fail(ErrorCode::kNotFound, fmt::format("job {} runs no step {}", call.subject, where->step));
  if (!services.agents.connected(task->node))
    return fail(ErrorCode::kUnavailable, fmt::format("node {} is not connected", task->node));
  services.agents.open_step(task->node, id, where->step, call.exchange->upgrade(protocol::kStepUpgrade));
  return {};
}

Result<> signal(Services& services, const Call& call) {
  const Result<JobRef> job = live_subject_of(services, call);
  MUSTER_TRY(job);
  const Result<api::SignalRequest> how = call.input<api::SignalRequest>();
  MUSTER_TRY(how);
  const control::SignalOrder order{.signal = how->signal, .target = how->target, .step = how->step};
  return acknowledge_change(services, call,
                            services.engine.change().signal(*job, call.caller.actor, order, os::now()));
}

Result<> requeue(Services& services, const Call& call) {
  const Result<JobRef> job = live_subject_of(services, call);
  MUSTER_TRY(job);
  const Result<api::RequeueRequest> how = call.input<api::RequeueRequest>();
  MUSTER_TRY(how);
  return acknowledge_change(services, call,
                            services.engine.change().requeue(*job, call.caller.actor, how->hold, os::now()));
}

template <bool Suspended>
Result<> set_suspended(Services& services, const Call& call) {
  const Result<JobRef> job = live_subject_of(services, call);
  MUSTER_TRY(job);
  return acknowledge_change(
      services, call, services.engine.change().set_suspended(*job, call.caller.actor, Suspended, os::now()));
}

}  // namespace

void retry_waiting_steps(Services& services, const Changes& changes) {
  if (services.waiting_steps.empty()) return;
  for (const JobPtr& job : changes.jobs) {
    auto waiting = services.waiting_steps.extract(job->id);
    if (!waiting) continue;
    waiting.mapped().remove_if(
        [&](const WaitingStep& each) { return try_step(services, each.call, job->id, each.request); });
    if (!waiting.mapped().empty()) services.waiting_steps.insert(std::move(waiting));
  }
}

std::vector<Route> step_routes() {
  const auto about_job = [](std::string_view path, std::string_view name, std::string_view summary,
                            OnOthers on_others, const format::Record* input,
                            Result<> (*handle)(Services&, const Call&)) {
    return Route{.method = "POST",
                 .path = path,
                 .name = name,
                 .summary = summary,
                 .access = Access::kUsersAndJobs,
                 .least = Role::kUser,
                 .on_others = on_others,
                 .input = input,
                 .output = form<api::Job>(),
                 .handle = handle};
  };
  return {
      {.method = "POST",
       .path = "/v1/jobs/{job}/steps",
       .name = "startStep",
       .summary =
           "Set a part of a running job aside for a step, whose programs are then started by attaching.",
       .access = Access::kUsersAndJobs,
       .least = Role::kUser,
       .on_others = OnOthers::kAdmins,
       .input = form<StepRequest>(),
       .output = form<api::StartedStep>(),
       .status = 201,
       .handle = start_step},
      {.method = "GET",
       .path = "/v1/jobs/{job}/steps/attach",
       .name = "attachToStep",
       .summary = "Upgrade the connection to the steps' own protocol, with one node of a step.",
       .access = Access::kUsersAndJobs,
       .least = Role::kUser,
       .on_others = OnOthers::kAdmins,
       .input = form<api::StepAddress>(),
       .status = 101,
       .handle = attach},
      about_job("/v1/jobs/{job}/steps/end", "endStep", "Say that a step's programs are gone.",
                OnOthers::kAdmins, form<api::StepEnd>(), end_step),
      about_job("/v1/jobs/{job}/steps/cancel", "cancelStep", "Stop a step's programs.", OnOthers::kManagers,
                form<api::StepCancel>(), cancel_step),
      about_job("/v1/jobs/{job}/finish", "finishJob", "End a job that has no program, with this status.",
                OnOthers::kAdmins, form<TaskEnd>(), finish),
      about_job("/v1/jobs/{job}/signal", "signalJob", "Send a signal to a job that runs.",
                OnOthers::kManagers, form<api::SignalRequest>(), signal),
      about_job("/v1/jobs/{job}/requeue", "requeueJob",
                "Stop a job that runs, and let it wait again in its old place.", OnOthers::kManagers,
                form<api::RequeueRequest>(), requeue),
      about_job("/v1/jobs/{job}/suspend", "suspendJob",
                "Freeze a job and its time limit. For its queue's managers.", OnOthers::kManagers, nullptr,
                set_suspended<true>),
      about_job("/v1/jobs/{job}/resume", "resumeJob", "Let a suspended job go on. For its queue's managers.",
                OnOthers::kManagers, nullptr, set_suspended<false>),
  };
}

}  // namespace muster::server
