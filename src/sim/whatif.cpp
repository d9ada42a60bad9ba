#include "sim/whatif.h"

#include <fmt/core.h>

#include <cmath>
#include <numeric>

#include "model/text.h"
#include "sim/stand_ins.h"
#include "sim/summary.h"

namespace muster::sim {
namespace {

// One telling of the period.
struct Story {
  api::Course course;
  std::vector<double> waits;  // For each job that is compared, in their order.
};

// A job that never ran has no length, and one that was held no known wait.
bool is_compared(const PastJob& job, Period period) {
  return job.is_wait_known && period.contains(job.ready) && !(job.end && job.runs.empty());
}

class StoryWriter {
 public:
  StoryWriter(const Config& config, Period period) : period_(period) {
    story_.course.nodes = std::ssize(config.nodes);
    for (const NodeEntry& entry : config.nodes)
      story_.course.gpus = story_.course.gpus + entry.declared.gpus->count;
  }

  void set_tolls(const Tolls& tolls) {
    story_.course.cost = tolls.cost;
    story_.course.pool_bill = tolls.pool_bill;
    story_.course.carbon_kg = tolls.carbon_kg;
  }

  void add_run(const PastJob::Run& run, bool was_preempted, bool was_rented) {
    const double gpu_hours = hours(period_.overlap(run.start, run.end)) *
                             static_cast<double>(run.gpus.count) / static_cast<double>(kOneGpu.count);
    story_.course.gpu_hours += gpu_hours;
    own_gpu_hours_ += was_rented ? 0 : gpu_hours;
    if (was_preempted && run.end && period_.contains(*run.end)) ++story_.course.preemptions;
  }

  void add_wait(const PastJob& job, std::optional<Instant> start) {
    if (!is_compared(job, period_)) return;
    story_.waits.push_back(seconds(period_.overlap(job.ready, start)));
    if (start && *start <= period_.until) ++story_.course.started;
  }

  Story finish() && {
    api::Course& course = story_.course;
    if (course.gpus > Gpus{0})
      course.gpu_utilization =
          own_gpu_hours_ * 3600 / (seconds(period_.length()) * static_cast<double>(course.gpus.count));
    std::vector<double> sorted = story_.waits;
    std::ranges::sort(sorted);
    course.mean_wait = std::reduce(sorted.begin(), sorted.end()) / static_cast<double>(sorted.size());
    course.p95_wait = sorted[((sorted.size() * 95) - 1) / 100];
    return std::move(story_);
  }

 private:
  Period period_;
  Story story_;
  double own_gpu_hours_ = 0;
};

Story as_it_was(const Config& config, std::span<const PastJob> jobs, Period period) {
  StoryWriter story(config, period);
  const Footprint footprint(config, config.carbon.fixed.shifted(period.since.time_since_epoch()));
  Tolls tolls;
  for (const PastJob& job : jobs) {
    story.add_wait(job, job.runs.empty() ? std::nullopt : std::optional(job.runs.front().start));
    for (std::size_t at = 0; const Attempt& attempt : job.whole->attempts)
      story.add_run(job.runs[at++], attempt.outcome == Outcome::kPreempted,
                    !attempt.tasks.front().pool.empty());
    add_tolls(tolls, footprint, *job.whole, period.since, period.until);
  }
  story.set_tolls(tolls);
  return std::move(story).finish();
}

void note_casualties(const Schedule& schedule, std::span<const PastJob> jobs,
                     std::vector<std::string>& notes) {
  for (const auto& [state, fate] :
       {std::pair(JobState::kRejected, "be rejected"), {JobState::kTimeout, "time out"}}) {
    std::vector<std::size_t> hit;
    for (std::size_t at = 0; at < jobs.size(); ++at) {
      // One that has not ended is taken to run to its limit anyway.
      const bool is_news = state == JobState::kRejected || (jobs[at].end && jobs[at].whole->state != state);
      if (schedule.jobs[at].state == state && is_news) hit.push_back(at);
    }
    if (hit.empty()) continue;
    notes.push_back(fmt::format("{} would {}; the first is {}: {}", counted(std::ssize(hit), "job"), fate,
                                to_text(jobs[hit[0]].whole->ref()), schedule.jobs[hit[0]].message));
  }
}

Result<Story> replayed(Config config, const Policy& present, std::span<const PastJob> jobs, Period period,
                       const Progress& progress, std::vector<std::string>& notes) {
  StoryWriter writer(config, period);
  const Result<Schedule> schedule =
      simulate(scenario_for(std::move(config), present, jobs, period, notes), progress);
  MUSTER_TRY(schedule);
  const auto on_calendar = [&](std::optional<Instant> time) {
    return time ? std::optional(period.since + time->time_since_epoch()) : std::nullopt;
  };
  for (std::size_t at = 0; const api::Job& job : schedule->jobs) {
    writer.add_wait(jobs[at++], on_calendar(job.start));
    for (const api::Attempt& attempt : job.attempts) {
      PastJob::Run run{.start = *on_calendar(attempt.start), .end = on_calendar(attempt.end)};
      for (const api::Task& task : attempt.tasks) run.gpus = run.gpus + task.gpu_amount();
      writer.add_run(run, attempt.outcome == Outcome::kPreempted, !attempt.tasks.front().pool.empty());
    }
  }
  writer.set_tolls(schedule->tolls);
  Story story = std::move(writer).finish();
  story.course.rejected = std::ranges::count(schedule->jobs, JobState::kRejected, &api::Job::state);
  note_casualties(*schedule, jobs, notes);
  return story;
}

class Comparison {
 public:
  Comparison(const Story& real, const Story& present, const Story& other, Period period)
      : real_(real.waits),
        present_(present.waits),
        other_(other.waits),
        tolerance_(std::max(1.0, seconds(period.length()) / 10'000)) {}

  [[nodiscard]] api::Fidelity fidelity() const {
    api::Fidelity fidelity{.tolerance = tolerance_};
    const auto count = static_cast<double>(real_.size());
    for (std::size_t at = 0; at < real_.size(); ++at) {
      fidelity.matching += match(real_[at], present_[at]) ? 1 : 0;
      fidelity.mean_error += std::abs(real_[at] - present_[at]) / count;
    }
    fidelity.matching /= count;
    return fidelity;
  }

  // `names` has one for each job.
  [[nodiscard]] std::vector<api::Fortune> fortunes(std::span<const std::string_view> names) const {
    std::map<std::string_view, api::Fortune> sums;
    for (std::size_t at = 0; at < names.size(); ++at) {
      api::Fortune& sum = sums[names[at]];
      ++sum.jobs;
      sum.real_wait += real_[at];
      sum.present_wait += present_[at];
      sum.other_wait += other_[at];
      if (!match(present_[at], other_[at])) ++(other_[at] < present_[at] ? sum.sooner : sum.later);
    }
    std::vector<api::Fortune> means;
    for (auto& [name, sum] : sums) {
      sum.name = name;
      for (double* wait : {&sum.real_wait, &sum.present_wait, &sum.other_wait})
        *wait /= static_cast<double>(sum.jobs);
      means.push_back(std::move(sum));
    }
    std::ranges::sort(means, {}, [](const api::Fortune& each) {
      return std::pair(each.other_wait - each.present_wait, std::string_view(each.name));
    });
    return means;
  }

 private:
  [[nodiscard]] bool match(double wait, double other) const {
    return std::abs(wait - other) <= std::max(tolerance_, wait / 10);
  }

  std::span<const double> real_;
  std::span<const double> present_;
  std::span<const double> other_;
  double tolerance_;
};

}  // namespace

Result<api::WhatIf> what_if(std::vector<PastJob> jobs, Period period, Config present, Config other,
                            const Progress& progress) {
  api::WhatIf report{.since = period.since, .until = period.until, .currency = other.prices.currency};
  std::int64_t unmade = 0;
  for (const PastJob& job : jobs) unmade += job.whole->array ? job.count : 0;
  std::erase_if(jobs, [](const PastJob& job) { return job.whole->array.has_value(); });
  if (unmade > 0)
    report.notes.push_back(
        fmt::format("left out {} of arrays, which never had their turn", counted(unmade, "element")));

  std::vector<std::string_view> queues;
  std::vector<std::string_view> users;
  for (const PastJob& job : jobs) {
    if (!is_compared(job, period)) continue;
    queues.push_back(job.whole->spec->queue);
    users.push_back(job.whole->owner.name);
  }
  report.jobs = std::ssize(users);
  if (users.empty())
    return fail(ErrorCode::kConflict, "no job joined the line in that period, so there is nothing to compare",
                "try a longer one");

  const Story real = as_it_was(present, jobs, period);
  const Policy policy(present);
  std::vector<std::string> present_notes;
  std::vector<std::string> other_notes;
  const Result<Story> as_it_is = replayed(std::move(present), policy, jobs, period, progress, present_notes);
  MUSTER_TRY(as_it_is);
  const Result<Story> changed = replayed(std::move(other), policy, jobs, period, progress, other_notes);
  MUSTER_TRY(changed);
  for (const std::string& note : present_notes) report.notes.push_back("as the cluster is, " + note);
  for (const std::string& note : other_notes) report.notes.push_back("with the change, " + note);

  const Comparison comparison(real, *as_it_is, *changed, period);
  report.real = real.course;
  report.present = as_it_is->course;
  report.other = changed->course;
  report.queues = comparison.fortunes(queues);
  report.users = comparison.fortunes(users);
  report.fidelity = comparison.fidelity();
  return report;
}

}  // namespace muster::sim
