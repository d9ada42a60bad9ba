#include "control/submission.h"

#include <fmt/core.h>

#include <algorithm>

#include "control/arrays.h"
#include "control/attempts.h"
#include "control/dependencies.h"
#include "control/job_commands.h"
#include "control/pods.h"
#include "control/waiting.h"
#include "model/admission_rules.h"
#include "model/standing.h"
#include "model/text.h"

namespace muster::control {
namespace {

std::string default_name(const TaskGroup& group) {
  if (group.command.words.empty()) return group.script.empty() ? "allocation" : "script";
  const std::vector<std::string>& words = group.command.words;
  const bool shell_line = words.size() == 3 && words[0].ends_with("sh") && words[1] == "-c";
  const std::string program = shell_line ? words[2].substr(0, words[2].find_first_of(" \t\n;", 1)) : words[0];
  // Everyone sees the name, and an assignment may hold a secret.
  const std::string& shown = program.contains('=') ? words[0] : program;
  return shown.contains('=') ? "job" : shown.substr(shown.rfind('/') + 1, 64);
}

Result<> check_waiting_limits(const State& state, const JobSpec& spec, const User& owner, JobId except,
                              std::span<const std::string> coming = {}) {
  const auto own = state.live_of_user.find(owner.name);
  for (const Queue* queue = state.policy->find_queue(spec.queue); queue != nullptr; queue = queue->parent) {
    const std::optional<int> most = queue->config->user_limit.waiting;
    if (!most) continue;
    const auto waits_there = [&](JobId id) {
      const Job& job = state.job(id);
      const Queue* its = state.policy->find_queue(job.spec->queue);
      return id != except && job.state == JobState::kPending && its != nullptr &&
             its->is_within(queue->name());
    };
    const auto goes_there = [&](const std::string& leaf) {
      return state.policy->find_queue(leaf)->is_within(queue->name());
    };
    const std::int64_t waiting =
        own == state.live_of_user.end() ? 0 : std::ranges::count_if(own->second, waits_there);
    if (waiting + std::ranges::count_if(coming, goes_there) < *most) continue;
    return fail(ErrorCode::kConflict,
                fmt::format("{} {} {} waiting{}, which is the limit", owner.name,
                            coming.empty() ? "has" : "would have", counted(*most, "job"),
                            queue->parent == nullptr ? "" : fmt::format(" in queue '{}'", queue->name())),
                "submit it when some have started, or use an array, which counts as one");
  }
  return {};
}

Result<> check_ties(const State& state, const JobSpec& spec, const User& owner) {
  for (const auto& [field, id] : {std::pair("near", spec.near), {"apart_from", spec.apart_from}}) {
    if (!id) continue;
    const Job* other = state.jobs.find(*id);
    const bool has_ended = *id < state.next_job && (other == nullptr || other->ended());
    if (has_ended && id != spec.near) continue;
    if (has_ended || other == nullptr || other->array) {
      return fail(
          ErrorCode::kInvalid,
          fmt::format("{} names job {}, which is no single job that waits or runs", field, to_text(*id)),
          "`muster jobs` lists those");
    }
    // Either tie binds the other job too.
    if (other->owner.uid != owner.uid)
      return fail(ErrorCode::kForbidden,
                  fmt::format("{} names job {}, which is another user's", field, to_text(*id)));
  }
  return {};
}

// Its fields that lead to the submitter's folder, which a job that ships its code may not expect to have.
std::vector<std::string> paths_beside_the_code(const JobSpec& spec, const Config& config) {
  if (spec.staging.code.empty() || spec.directory.empty()) return {};
  const auto is_relative = [](const std::string& path) { return !path.empty() && !path.starts_with('/'); };
  std::vector<std::string> fields;
  if (is_relative(spec.output)) fields.emplace_back("output");
  if (is_relative(spec.error)) fields.emplace_back("error");
  if (is_relative(spec.input)) fields.emplace_back("input");
  if (spec.checkpoint_dir.empty() ? spec.checkpoint && config.checkpoint_root.empty()
                                  : is_relative(spec.checkpoint_dir))
    fields.emplace_back("checkpoint_dir");
  return fields;
}

// Why the job might be stopped for another, if it might.
std::string threat_to(const State& state, const Job& job, const Queue& leaf) {
  const Policy& policy = *state.policy;
  if (const Queue* lender = state.scheduler.lender_to(job))
    return fmt::format("if queue '{}' takes back what it is guaranteed", lender->name());
  if (policy.config().rebalance && policy.queues().size() > 2) return "if its queue is above its fair share";
  return leaf.rules.priority_preemption.value_or(false) ? "for a job of higher priority" : "";
}

Result<> check_changeable(const Job& job, const JobRef& ref, const JobChange& change, const Actor& actor) {
  if (ref.index || job.element) {
    return fail(ErrorCode::kConflict, "the elements of an array can't be changed one by one",
                fmt::format("update the whole array, {}", to_text(job.submission())));
  }
  if (job.ended()) return fail(ErrorCode::kConflict, fmt::format("job {} has ended", to_text(ref)));
  if (job.array && change.depends &&
      std::ranges::count(*change.depends, Milestone::kSameIndex, &Dependency::on) > 0)
    return fail(ErrorCode::kConflict, "an array can wait index by index only from its submission on");
  if (job.state == JobState::kPending) return {};
  if (change.needs_a_waiting_job()) {
    return fail(ErrorCode::kConflict,
                fmt::format("job {} has started, and only a waiting job can be changed so", to_text(ref)),
                "its name, comment and time still can be");
  }
  const bool is_longer = job.spec->time && (change.no_time_limit == true || change.time > job.spec->time);
  if (!is_longer || actor.admin) return {};
  return fail(ErrorCode::kForbidden,
              "only its queue's managers or an administrator may give a job more time once it has started",
              "other jobs have been planned around its limit");
}

// Or a job could drop what the site requires as soon as it runs.
Result<> check_sheds_nothing(const State& state, const Job& job, JobSpec spec, const JobChange& change) {
  const Queue* leaf = state.policy->find_queue(spec.queue);
  if (leaf == nullptr || (change.project != "" && change.comment != "" && change.name != "")) return {};
  return apply_rules(*state.policy, spec, job.owner, *leaf);
}

// Without its spec, whose name it settles.
Job record_for(const State& state, Submission& submission) {
  JobSpec& spec = submission.spec;
  if (spec.name.empty()) spec.name = default_name(spec.groups.front());
  Job job{.id = state.next_job, .owner = std::move(submission.owner), .submit = state.now};
  if (spec.begin > state.now) job.not_before = spec.begin;
  if (spec.hold) job.hold = Hold{.by = job.owner.name};
  if (spec.array) job.array.emplace();
  return job;
}

// Gives the job, and an array's elements, another spec. Follow with `reconsider`.
void respecify(State& state, JobId id, JobSpec spec) {
  const auto shared = std::make_shared<const JobSpec>(std::move(spec));
  std::vector<JobId> sharers{id};
  if (const auto array = state.arrays.find(id); array != state.arrays.end()) {
    sharers.insert(sharers.end(), array->second.live.begin(), array->second.live.end());
    array->second.queued.reset();
  }
  const auto change = [&](Job& record) {
    if (--state.live_in_queue.at(record.spec->queue) == 0) state.live_in_queue.erase(record.spec->queue);
    ++state.live_in_queue[shared->queue];
    record.respecify(shared);
    record.expected_left.reset();
  };
  for (const JobId each : sharers) {
    if (state.job(each).live_attempt() != nullptr) {
      retime(state, each, change);
    } else {
      change(state.edit(each));
      state.scheduler.withdraw(each, /*for_a_moment=*/true);
    }
  }
  state.submitted.push_back(id);
}

}  // namespace

Result<JobId> submit(State& state, Submission submission) {
  MUSTER_TRY(check_submission(state, submission));
  MUSTER_TRY(check_dependencies(state, submission.spec, submission.history));
  return accept(state, std::move(submission));
}

Result<> check_sponsor(const State& state, const Sponsor& sponsor, const JobSpec& spec) {
  const Result<const Queue*> leaf = state.policy->leaf_for(spec.queue, sponsor.user);
  MUSTER_TRY(leaf);
  return Standing(*state.policy, sponsor.user, {}, sponsor.owns_the_server)
      .check_may_submit(**leaf, spec.priority);
}

Result<> check_submission(State& state, Submission& submission, std::span<const std::string> coming) {
  JobSpec& spec = submission.spec;
  MUSTER_TRY(validate(spec, submission.is_simulated));
  MUSTER_TRY(learn_resources(state, spec));
  MUSTER_TRY(state.scheduler.admit(spec, submission.owner));
  MUSTER_TRY(check_waiting_limits(state, spec, submission.owner, JobId{}, coming));
  return check_ties(state, spec, submission.owner);
}

Result<Job> preview(State& state, Submission submission) {
  MUSTER_TRY(check_submission(state, submission));
  MUSTER_TRY(check_dependencies(state, submission.spec, submission.history));
  Job job = record_for(state, submission);
  job.respecify(std::make_shared<const JobSpec>(std::move(submission.spec)));
  return job;
}

JobId accept(State& state, Submission submission) {
  JobSpec& spec = submission.spec;
  Job job = record_for(state, submission);
  state.next_job = JobId{std::to_underlying(job.id) + 1 + (spec.array ? spec.array->size() : 0)};
  state.specs.give(job, std::move(spec));

  const JobId id = job.id;
  track(state, state.jobs.insert(std::move(job)));
  state.scheduler.note_arrival(state.job(id));
  state.submitted.push_back(id);
  state.changed_jobs.insert(id);
  await_dependencies(state, id, submission.history);
  return id;
}

Result<JobSpec> accept_change(const State& state, const Job& job, const JobChange& change) {
  const JobSpec& before = *job.spec;
  Result<JobSpec> spec = changed(job.whole_spec(), change);
  MUSTER_TRY(spec);
  // A number of nodes that nobody would have had to ask for follows the GPUs.
  const TaskGroup& group = before.groups.front();
  if ((change.gpus || change.gpu_type || change.mix_gpu_types) && !change.nodes &&
      group.nodes == state.scheduler.fewest_nodes(before, group, job.owner)) {
    spec->groups.front().nodes.reset();
  }
  MUSTER_TRY(validate(*spec));
  MUSTER_TRY(state.scheduler.admit(*spec, job.owner));
  if (spec->queue != before.queue) MUSTER_TRY(check_waiting_limits(state, *spec, job.owner, job.id));
  return spec;
}

Result<JobId> update(State& state, const JobRef& ref, const JobChange& change, const Actor& actor,
                     const History& history) {
  const Result<const Job*> found = find_own(state, ref, actor);
  MUSTER_TRY(found);
  const Job& job = **found;
  MUSTER_TRY(check_changeable(job, ref, change, actor));
  Result<JobSpec> spec =
      job.state == JobState::kPending ? accept_change(state, job, change) : changed(job.whole_spec(), change);
  MUSTER_TRY(spec);
  MUSTER_TRY(validate(*spec));
  if (job.state != JobState::kPending) MUSTER_TRY(check_sheds_nothing(state, job, *spec, change));
  if (change.depends) MUSTER_TRY(check_dependencies(state, *spec, history));
  if (std::ranges::any_of(spec->depends, [&](const Dependency& on) { return on.job.id == job.submission(); }))
    return fail(ErrorCode::kInvalid, fmt::format("job {} can't wait for itself", to_text(ref)));

  const JobId id = job.id;
  respecify(state, id, std::move(*spec));
  if (change.deadline || change.optimize) state.edit(id).deferral.reset();
  if (change.begin) {
    state.edit(id).not_before.reset();
    defer(state, id, *change.begin);
  }
  change.depends ? await_dependencies(state, id, history) : reconsider(state, id);
  return id;
}

Result<> revise(State& state, JobId id, JobSpec spec) {
  const User owner = state.job(id).owner;
  MUSTER_TRY(validate(spec));
  MUSTER_TRY(learn_resources(state, spec));
  MUSTER_TRY(state.scheduler.admit(spec, owner));
  if (spec.queue != state.job(id).spec->queue) MUSTER_TRY(check_waiting_limits(state, spec, owner, id));
  const Instant submit = state.job(id).submit;
  const bool is_relaxed = spec.within_for && submit + *spec.within_for <= state.now;
  respecify(state, id, std::move(spec));
  is_relaxed ? relax(state, id) : reconsider(state, id);
  return {};
}

void replace_pod(State& state, const TaskId& task, Pod pod) {
  JobSpec spec = state.job(task.job).whole_spec();
  spec.pods.members[task.rank] = std::move(pod);
  respecify(state, task.job, std::move(spec));
}

void relax(State& state, JobId id) {
  const Job* job = state.jobs.find(id);
  if (job == nullptr || job->ended() || job->live_attempt() != nullptr) return;
  JobSpec spec = job->whole_spec();
  spec.within_for.reset();
  spec.pods.in_one_domain = false;
  for (TaskGroup& group : spec.groups) {
    group.placing.within.clear();
    group.placing.segment.reset();
  }
  respecify(state, id, std::move(spec));
  reconsider(state, id);
}

std::vector<std::string> warnings_for(const State& state, const Job& job) {
  const JobSpec& accepted = *job.spec;
  const Queue* leaf = state.policy->find_queue(accepted.queue);
  if (leaf == nullptr) return {};
  std::vector<std::string> warnings = state.scheduler.surprises(job);
  if (const auto fields = paths_beside_the_code(accepted, state.config()); !fields.empty()) {
    warnings.push_back(fmt::format(
        "its code is shipped, but its {} will be looked for under {}, which its nodes must then have; give "
        "an absolute path if they don't",
        listed(fields), accepted.directory));
  }
  if (accepted.optimize == Optimize::kCarbon && state.config().carbon.empty())
    warnings.emplace_back("this cluster has no forecast of carbon, so the job is not deferred");
  if (accepted.optimize == Optimize::kCost && state.config().power_price.empty() &&
      state.config().pools.empty())
    warnings.emplace_back("this cluster has no forecast of the price of power, so the job is not deferred");
  if (accepted.deadline && accepted.begin > job.submit + *accepted.deadline - accepted.time.value_or(0s))
    warnings.emplace_back("it begins too late for its deadline, which counts from its submission");
  if (accepted.spot && !accepted.checkpoint)
    warnings.emplace_back(
        "if its spot machine is taken back, it starts over; if it saves its work, say so with --checkpoint");
  const std::string threat =
      accepted.checkpoint || !accepted.is_preemptible() ? "" : threat_to(state, job, *leaf);
  if (threat.empty()) return warnings;
  warnings.push_back(fmt::format("it can be stopped {}, and would {}", threat,
                                 !accepted.may_run_again()
                                     ? "not run again"
                                     : "then start over; if it saves its work, say so with --checkpoint"));
  return warnings;
}

}  // namespace muster::control
