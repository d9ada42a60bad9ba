#include "control/submission.h"

#include <fmt/core.h>

#include <algorithm>

#include "control/arrays.h"
#include "control/job_commands.h"
#include "control/waiting.h"
#include "model/text.h"

namespace muster::control {
namespace {

std::string default_name(const TaskGroup& group) {
  if (group.command.words.empty()) return "script";
  const std::vector<std::string>& words = group.command.words;
  const bool shell_line = words.size() == 3 && words[0].ends_with("sh") && words[1] == "-c";
  const std::string program = shell_line ? words[2].substr(0, words[2].find_first_of(" \t\n;", 1)) : words[0];
  // Everyone sees the name, and an assignment may hold a secret.
  const std::string& shown = program.contains('=') ? words[0] : program;
  return shown.contains('=') ? "job" : shown.substr(shown.rfind('/') + 1, 64);
}

// How a dependency ended, or nothing if it has not.
Result<std::optional<JobState>> fate_of(const State& state, const Submission& submission, const JobRef& ref) {
  if (const Job* job = record_of(state, ref)) return job->ended() ? std::optional(job->state) : std::nullopt;
  if (const auto past = submission.history.find(ref); past != submission.history.end()) return past->second;
  return fail(ErrorCode::kInvalid, fmt::format("after names job {}, which does not exist", to_text(ref)),
              "`muster jobs --all` lists the jobs that are kept");
}

Result<> check_waiting_limits(const State& state, const JobSpec& spec, const User& owner, JobId except) {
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
    if ((own == state.live_of_user.end() ? 0 : std::ranges::count_if(own->second, waits_there)) < *most)
      continue;
    return fail(ErrorCode::kConflict,
                fmt::format("{} has {} waiting{}, which is the limit", owner.name, counted(*most, "job"),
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

// Why the job might be stopped for another, if it might.
std::string threat_to(const State& state, const Job& job, const Queue& leaf) {
  const Policy& policy = *state.policy;
  if (const Queue* lender = state.scheduler.lender_to(job))
    return fmt::format("if queue '{}' takes back what it is guaranteed", lender->name());
  if (policy.config().rebalance && policy.queues().size() > 2) return "if its queue is above its fair share";
  return leaf.rules.priority_preemption.value_or(false) ? "for a job of higher priority" : "";
}

}  // namespace

Result<JobId> submit(State& state, Submission submission) {
  JobSpec& spec = submission.spec;
  MUSTER_TRY(validate(spec, submission.is_simulated));
  MUSTER_TRY(state.scheduler.admit(spec, submission.owner));
  MUSTER_TRY(check_waiting_limits(state, spec, submission.owner, JobId{}));
  MUSTER_TRY(check_ties(state, spec, submission.owner));
  if (spec.name.empty()) spec.name = default_name(spec.groups.front());

  std::vector<JobRef> awaited;
  std::optional<std::string> doom;
  for (const JobRef& ref : spec.after) {
    const auto fate = fate_of(state, submission, ref);
    MUSTER_TRY(fate);
    if (!*fate) awaited.push_back(ref);
    if (fate->value_or(JobState::kCompleted) != JobState::kCompleted) doom = unmet_dependency(ref, **fate);
  }

  Job job{.id = state.next_job, .owner = std::move(submission.owner), .submit = state.now};
  for (const JobRef& ref : awaited) job.waiting_for.push_back(materialize(state, ref));
  std::ranges::sort(job.waiting_for);
  job.waiting_for.erase(std::ranges::unique(job.waiting_for).begin(), job.waiting_for.end());
  if (spec.hold) job.hold = Hold{.by = job.owner.name};
  if (spec.array) job.array.emplace();
  state.next_job = JobId{std::to_underlying(job.id) + 1 + (spec.array ? spec.array->size() : 0)};
  job.spec = std::make_shared<const JobSpec>(std::move(spec));

  const JobId id = job.id;
  track(state, state.jobs.insert(std::move(job)));
  state.scheduler.note_arrival(state.job(id));
  state.submitted.push_back(id);
  state.changed_jobs.insert(id);
  if (doom) {
    cancel_job(state, id, *doom, {});
  } else {
    reconsider(state, id);
  }
  return id;
}

Result<JobSpec> accept_change(const State& state, const Job& job, const JobChange& change) {
  const JobSpec& before = *job.spec;
  Result<JobSpec> spec = changed(before, change);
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

Result<JobId> update(State& state, const JobRef& ref, const JobChange& change, const Actor& actor) {
  const Result<const Job*> found = find_own(state, ref, actor);
  MUSTER_TRY(found);
  const Job& job = **found;
  if (ref.index || job.element) {
    return fail(ErrorCode::kConflict, "the elements of an array can't be changed one by one",
                fmt::format("update the whole array, {}", to_text(job.submission())));
  }
  if (job.state != JobState::kPending) {
    return fail(ErrorCode::kConflict, fmt::format("job {} has {}, and only a waiting job can be changed",
                                                  to_text(ref), job.ended() ? "ended" : "started"));
  }
  Result<JobSpec> spec = accept_change(state, job, change);
  MUSTER_TRY(spec);

  const JobId id = job.id;
  const auto shared = std::make_shared<const JobSpec>(std::move(*spec));
  std::vector<JobId> sharers{id};
  if (const auto array = state.arrays.find(id); array != state.arrays.end()) {
    sharers.insert(sharers.end(), array->second.live.begin(), array->second.live.end());
    array->second.queued.reset();
  }
  for (const JobId each : sharers) {
    Job& record = state.edit(each);
    if (--state.live_in_queue.at(record.spec->queue) == 0) state.live_in_queue.erase(record.spec->queue);
    ++state.live_in_queue[shared->queue];
    record.spec = shared;
    record.expected_left.reset();
    state.scheduler.withdraw(each, /*for_a_moment=*/true);
  }
  state.submitted.push_back(id);
  reconsider(state, id);
  return id;
}

std::vector<std::string> warnings_for(const State& state, const Job& job) {
  const JobSpec& accepted = *job.spec;
  const Queue* leaf = state.policy->find_queue(accepted.queue);
  if (leaf == nullptr) return {};
  std::vector<std::string> warnings = state.scheduler.surprises(job);
  const std::string threat =
      accepted.checkpoint || !accepted.is_preemptible() ? "" : threat_to(state, job, *leaf);
  if (threat.empty()) return warnings;
  warnings.push_back(fmt::format("it can be stopped {}, and would {}", threat,
                                 accepted.interactive
                                     ? "not run again"
                                     : "then start over; if it saves its work, say so with --checkpoint"));
  return warnings;
}

}  // namespace muster::control
