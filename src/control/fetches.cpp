#include "control/fetches.h"

#include <fmt/core.h>

#include "control/attempts.h"
#include "control/waiting.h"
#include "model/text.h"

namespace muster::control {
namespace {

using sched::FetchResult;

// The job itself, or the element that stands for its array. It need not be in line.
JobId in_line_for(const State& state, JobId submission) {
  const auto array = state.arrays.find(submission);
  return array == state.arrays.end() ? submission : array->second.queued.value_or(JobId{});
}

bool is_alive(const State& state, JobId id) {
  const Job* job = state.jobs.find(id);
  return job != nullptr && !job->ended();
}

void kill_fetch(State& state, const std::string& node, JobId submission) {
  state.effects.push_back(
      {.node = node, .task = {.job = submission}, .order = StopTask{.signal = Signal::kKill}});
}

}  // namespace

void order_fetches(State& state, const sched::Stage& stage) {
  for (const std::string& node : stage.nodes) {
    state.nodes.at(node).fetches.insert(stage.submission);
    state.effects.push_back({.node = node, .task = {.job = stage.submission}, .order = StartTask{}});
  }
}

void fetch_ended(State& state, const std::string& node, JobId submission, TaskEnd end) {
  state.nodes.at(node).fetches.erase(submission);
  state.pools.review.stir();
  if (!is_alive(state, submission)) return;
  const JobId id = in_line_for(state, submission);
  const sched::Whereabouts inputs = state.scheduler.inputs_of(submission);
  const bool was_awaited = std::ranges::count(inputs.under_way, node) > 0;
  const bool was_cut_short = is_hardwares_fault(end.cause) || end.cause == Ending::kStopped;
  if (end.succeeded() || was_cut_short || !was_awaited) {
    state.scheduler.end_fetch(submission, node,
                              end.succeeded() ? FetchResult::kDone : FetchResult::kInterrupted, id);
    return;
  }

  // One that was only to grow does without that node. One that is held tries again when it is back in line.
  const bool is_in_line = state.scheduler.terms_of(id).has_value();
  if (!is_in_line) {
    const bool was_to_grow = state.job(submission).live_attempt() != nullptr;
    state.scheduler.end_fetch(submission, node,
                              was_to_grow ? FetchResult::kFailed : FetchResult::kInterrupted, id);
    return;
  }
  if (end.cause == Ending::kTimedOut) {
    end.message = fmt::format("fetching its inputs took more than {}, which is the site's staging.fetch_time",
                              to_text(state.config().staging.fetch_time));
  }
  state.scheduler.forget_fetches(submission, id);
  fail_unstarted(state, id, node, std::move(end));
}

void interrupt_fetches(State& state, const std::string& node) {
  for (const JobId submission : std::set(state.nodes.at(node).fetches))
    fetch_ended(state, node, submission, {.cause = Ending::kLost});
}

void adopt_fetch(State& state, const std::string& node, const TaskId& task) {
  if (!is_alive(state, task.job)) kill_fetch(state, node, task.job);
}

void repeat_fetches(State& state, const std::string& node, const std::set<TaskId>& known) {
  for (const JobId submission : state.nodes.at(node).fetches) {
    if (const TaskId task{.job = submission}; !known.contains(task) && is_alive(state, submission))
      state.effects.push_back({.node = node, .task = task, .order = StartTask{}});
  }
}

void abandon_fetches(State& state, const Job& job) {
  if (job.spec->staging.inputs.empty()) return;
  for (const std::string& node : state.scheduler.inputs_of(job.id).under_way) kill_fetch(state, node, job.id);
  state.scheduler.forget_fetches(job.id, {});
}

void note_cached(State& state, const std::string& node, std::vector<std::string> keys) {
  state.scheduler.set_cached(node, keys);
  state.nodes.at(node).cached = std::move(keys);
}

Reason reason_with_inputs(const State& state, const Job& job) {
  const sched::Whereabouts inputs = state.scheduler.inputs_of(job.submission());
  const std::string fetching = "its inputs are being fetched to " + listed(inputs.under_way);
  if (inputs.done.empty() && !inputs.under_way.empty())
    return {.code = ReasonCode::kDependency, .text = fetching, .detail = ReasonDetail::kInputs};
  Reason reason = state.scheduler.explain(job);
  if (!inputs.under_way.empty()) {
    reason.text += "; " + fetching;
  } else if (inputs.done.empty() && reason.code == ReasonCode::kPriority && reason.jobs.empty()) {
    reason.text = "the free room is for jobs ahead, whose inputs are being fetched";
  } else {
    reason.text += inputs.done.empty()
                       ? "; its inputs are fetched when its turn is near"
                       : "; it keeps to the nodes that have its inputs: " + listed(inputs.done);
  }
  return reason;
}

}  // namespace muster::control
