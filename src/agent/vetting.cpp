#include "agent/vetting.h"

#include <fmt/core.h>

#include <utility>

namespace muster::agent {
namespace {

Environment about(const TaskId& task, const std::string& user, const std::string& gpus) {
  return {{"MUSTER_JOB_ID", to_text(task.job)},
          {"MUSTER_ATTEMPT", std::to_string(task.attempt)},
          {"MUSTER_JOB_USER", user},
          {"CUDA_VISIBLE_DEVICES", gpus}};
}

Environment about(const protocol::Launch& launch) {
  const auto gpus = launch.env.find("CUDA_VISIBLE_DEVICES");
  return about(launch.task, launch.user.name, gpus == launch.env.end() ? "" : gpus->second);
}

}  // namespace

void Vetting::launch(protocol::Launch launch) {
  if (launch.task.is_fetch() || !checks_.has_any(Checks::Moment::kBeforeJob)) {
    start(launch);
    return;
  }
  const TaskId task = launch.task;
  unstarted_[task] = {.launch = launch};
  checks_.run_for_job(Checks::Moment::kBeforeJob, about(launch), launch.waived_checks,
                      [this, task](const std::optional<FailedCheck>& failure) {
                        if (!failure) {
                          end_wait(task, std::nullopt);
                          return;
                        }
                        end_wait(task, TaskEnd{.cause = Ending::kCheckFailed,
                                               .message = fmt::format("check '{}' failed: {}", failure->name,
                                                                      failure->output)});
                      });
}

void Vetting::start(protocol::Launch& launch) {
  if (checks_.has_any(Checks::Moment::kAfterJob)) started_[launch.task] = about(launch);
  hooks_.start(launch);
}

void Vetting::end_wait(const TaskId& task, const std::optional<TaskEnd>& refusal) {
  const auto entry = unstarted_.extract(task);
  if (!entry) return;
  Unstarted& waiting = entry.mapped();
  if (refusal) {
    tasks_.refuse(task, refusal->cause, refusal->message);
  } else {
    start(waiting.launch);
    if (waiting.retime) tasks_.pass_on(task, *waiting.retime);
  }
  for (const protocol::OpenStep& step : waiting.steps) hooks_.hang_up(step);
}

void Vetting::pass_on(const TaskId& task, const protocol::Message& order) {
  const auto waiting = unstarted_.find(task);
  if (waiting == unstarted_.end()) {
    tasks_.pass_on(task, order);
  } else if (std::holds_alternative<protocol::Retime>(order)) {
    waiting->second.retime = order;
  } else if (std::holds_alternative<protocol::Halt>(order)) {
    end_wait(task, TaskEnd{.cause = Ending::kStopped, .message = "was stopped before it started"});
  }
}

bool Vetting::holds_back(const protocol::OpenStep& step) {
  const auto waiting = unstarted_.find(step.task);
  if (waiting != unstarted_.end()) waiting->second.steps.push_back(step);
  return waiting != unstarted_.end();
}

void Vetting::take_end(const protocol::Ended& ended) {
  held_.insert(ended.task);
  if (ended.end.succeeded() || ended.cards == GpuSet{}) {
    check_after(ended);
    return;
  }
  gpus_.look_at(ended.cards, [this, ended] {
    protocol::Ended explained = ended;
    gpus_.explain(explained);
    explained_[ended.task] = explained.end;
    check_after(std::move(explained));
  });
}

void Vetting::check_after(protocol::Ended ended) {
  auto launched = started_.extract(ended.task);
  const bool has_run = ended.started || (launched && ended.end.cause == Ending::kUnsupervised);
  if (!has_run || ended.task.is_fetch() || !checks_.has_any(Checks::Moment::kAfterJob)) {
    release(ended);
    return;
  }
  Environment env = ended.started ? about(ended.task, ended.user, ended.gpus) : std::move(launched.mapped());
  if (ended.end.exit_code) env["MUSTER_EXIT_CODE"] = std::to_string(*ended.end.exit_code);
  checks_.run_for_job(
      Checks::Moment::kAfterJob, std::move(env), {},
      [this, ended = std::move(ended)](const std::optional<FailedCheck>&) { release(ended); });
}

void Vetting::release(const protocol::Ended& ended) {
  held_.erase(ended.task);
  hooks_.on_ended(ended);
}

void Vetting::forget(const TaskId& task) {
  if (held_.contains(task)) return;
  explained_.erase(task);
  tasks_.forget(task);
}

std::vector<TaskId> Vetting::running() const {
  std::vector<TaskId> all = tasks_.running();
  for (const auto& [task, waiting] : unstarted_) all.push_back(task);
  all.insert(all.end(), held_.begin(), held_.end());
  return all;
}

std::vector<protocol::Ended> Vetting::ended() const {
  std::vector<protocol::Ended> all;
  for (const auto& [task, ended] : tasks_.ended()) {
    if (held_.contains(task)) continue;
    all.push_back(ended);
    if (const auto better = explained_.find(task); better != explained_.end())
      all.back().end = better->second;
  }
  return all;
}

}  // namespace muster::agent
