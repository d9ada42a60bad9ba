#include "sim/past.h"

#include <utility>

namespace muster::sim {
namespace {

// Nothing records when these let a job go.
bool was_let_go_unseen(const Job& job, const std::vector<Dependency>& dependencies) {
  const JobSpec& spec = *job.spec;
  const auto is_indirect = [](const Dependency& each) {
    return each.on == Milestone::kSameIndex || each.on == Milestone::kNamesakes;
  };
  return (spec.hold && !job.released) || job.hold || spec.depends_on_any ||
         (spec.array && spec.array->most_running) || std::ranges::any_of(dependencies, is_indirect);
}

std::int64_t unmade_elements(const Job& array) {
  const ArrayProgress& made = *array.array;
  return array.spec->array->size() - made.next_position -
         std::distance(made.made_early.lower_bound(made.next_position), made.made_early.end());
}

PastJob reduced(const Job& job) {
  PastJob past{.id = job.id,
               .ready = std::max(job.released.value_or(job.submit), job.spec->begin.value_or(job.submit)),
               .end = job.end,
               .count = job.array ? unmade_elements(job) : 1};
  for (const TaskGroup& group : job.spec->groups) past.gpus = past.gpus + group.gpus;
  for (const Attempt& attempt : job.attempts) {
    PastJob::Run& run = past.runs.emplace_back(attempt.start, attempt.end);
    for (const Task& task : attempt.tasks) run.gpus = run.gpus + task.gpu_amount();
    past.gpus = run.gpus;  // Also for a share that was asked for by its size.
  }
  return past;
}

}  // namespace

void PastBuilder::add(const JobPtr& job, bool counts) {
  PastJob past = reduced(*job);
  const std::optional<Instant> start =
      past.runs.empty() ? std::nullopt : std::optional(past.runs.front().start);
  milestones_[job->ref()] = {.start = job->array ? job->array->first_start : start, .end = job->end};
  if (!counts || past.count == 0) return;

  std::vector<Dependency> dependencies = job->spec->all_dependencies();
  if (was_let_go_unseen(*job, dependencies)) {
    past.ready = start.value_or(Instant::max());
    past.is_wait_known = false;
  } else if (!dependencies.empty()) {
    dependencies_.emplace(job->id, std::move(dependencies));
  }
  if (keeps_whole_jobs_) past.whole = job;
  jobs_.push_back(std::move(past));
}

Instant PastBuilder::when_met(const Dependency& dependency) const {
  const auto other = milestones_.find(dependency.job);
  if (other == milestones_.end()) return Instant::min();  // It ended before the period.
  const auto& [start, end] = other->second;
  if (dependency.on == Milestone::kStarted && start) return *start + dependency.delay;
  return end.value_or(Instant::max());
}

std::vector<PastJob> PastBuilder::finish() && {
  for (PastJob& job : jobs_) {
    if (const auto own = dependencies_.find(job.id); own != dependencies_.end()) {
      for (const Dependency& each : own->second) job.ready = std::max(job.ready, when_met(each));
    }
    if (!job.runs.empty()) job.ready = std::min(job.ready, job.runs.front().start);
  }
  std::erase_if(jobs_, [&](const PastJob& job) {
    const Instant end = job.end.value_or(Instant::max());
    return job.ready >= period_.until || end < period_.since || (job.runs.empty() && end <= job.ready);
  });
  std::ranges::sort(jobs_, {}, &PastJob::id);
  return std::move(jobs_);
}

}  // namespace muster::sim
