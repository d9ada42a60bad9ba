#include "sim/whatif.h"

#include <fmt/core.h>

#include <cmath>
#include <numeric>

#include "model/text.h"
#include "sim/replay.h"
#include "sim/summary.h"

namespace muster::sim {
namespace {

// One telling of the period.
struct Story {
  api::Course course;
  std::vector<double> waits;  // For each job that is compared, in their order.
  std::vector<api::PeerShare> peers;
  std::vector<std::string> notes;
};

// A job that never ran has no length, and one that was held no known wait.
bool is_compared(const PastJob& job, Period period) {
  return job.is_wait_known && period.contains(job.ready) && !(job.end && job.runs.empty());
}

class StoryWriter {
 public:
  StoryWriter(const Config& config, Period period) : period_(period) {
    story_.course.currency = config.prices.currency;
    story_.course.nodes = std::ssize(config.nodes);
    for (const NodeEntry& entry : config.nodes)
      story_.course.gpus = story_.course.gpus + entry.declared.gpus->count;
  }

  void set_tolls(const Tolls& tolls) {
    story_.course.cost = tolls.cost;
    story_.course.pool_bill = tolls.pool_bill;
    story_.course.carbon_kg = tolls.carbon_kg;
  }

  void add_run(const PastJob::Run& run, bool was_preempted, bool was_elsewhere) {
    const double gpu_hours = hours(period_.overlap(run.start, run.end)) *
                             static_cast<double>(run.gpus.count) / static_cast<double>(kOneGpu.count);
    story_.course.gpu_hours += gpu_hours;
    own_gpu_hours_ += was_elsewhere ? 0 : gpu_hours;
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

Story as_it_was(const Past& past) {
  const auto& [period, config, jobs, rentals] = past;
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
  if (!config.pools.empty()) tolls.pool_bill = 0;
  for (const Rental& rental : rentals)
    tolls.pool_bill =
        tolls.pool_bill.value_or(0) + (hours(period.overlap(rental.from, rental.until)) * rental.price);
  story.set_tolls(tolls);
  return std::move(story).finish();
}

void note_casualties(std::span<const Fate> fates, std::span<const PastJob> jobs,
                     std::vector<std::string>& notes) {
  for (const auto& [state, words] :
       {std::pair(JobState::kRejected, "be rejected"), {JobState::kTimeout, "time out"}}) {
    std::vector<std::size_t> hit;
    for (std::size_t at = 0; at < jobs.size(); ++at) {
      // One that has not ended is taken to run to its limit anyway.
      const bool is_news = state == JobState::kRejected || (jobs[at].end && jobs[at].whole->state != state);
      if (fates[at].job.state == state && is_news) hit.push_back(at);
    }
    if (hit.empty()) continue;
    notes.push_back(fmt::format("{} would {}; the first is {}: {}", counted(std::ssize(hit), "job"), words,
                                to_text(jobs[hit[0]].whole->ref()), fates[hit[0]].job.message));
  }
}

Result<Story> replayed(const Past& past, const Policy& present, Supposition supposition,
                       const Progress& progress) {
  StoryWriter writer(supposition.config, past.period);
  Result<Replay> run = replay(past, present, std::move(supposition), progress);
  MUSTER_TRY(run);
  const auto on_calendar = [&](std::optional<Instant> time) {
    return time ? std::optional(past.period.since + time->time_since_epoch()) : std::nullopt;
  };
  for (std::size_t at = 0; const auto& [job, is_at_a_peer] : run->fates) {
    writer.add_wait(past.jobs[at++], on_calendar(job.start));
    for (const api::Attempt& attempt : job.attempts) {
      PastJob::Run held{.start = *on_calendar(attempt.start), .end = on_calendar(attempt.end)};
      for (const api::Task& task : attempt.tasks) held.gpus = held.gpus + task.gpu_amount();
      writer.add_run(held, attempt.outcome == Outcome::kPreempted,
                     is_at_a_peer || !attempt.tasks.front().pool.empty());
    }
  }
  writer.set_tolls(run->tolls);
  Story story = std::move(writer).finish();
  story.course.rejected =
      std::ranges::count(run->fates, JobState::kRejected, [](const Fate& fate) { return fate.job.state; });
  story.course.sent_to_peers = std::ranges::count(run->fates, true, &Fate::is_at_a_peer);
  story.peers = std::move(run->peers);
  story.notes = std::move(run->notes);
  note_casualties(run->fates, past.jobs, story.notes);
  return story;
}

// Work that is put off beyond the period would pass for a saving.
void note_other_work(const api::Course& present, const api::Course& other, std::vector<std::string>& notes) {
  constexpr double kMuch = 0.02;
  if (!(other.cost || other.pool_bill || other.carbon_kg) || present.gpu_hours == 0) return;
  const double change = (other.gpu_hours / present.gpu_hours) - 1;
  if (std::abs(change) < kMuch) return;
  notes.push_back(
      fmt::format("{:.0f}% {} GPU hours fall within the period, so its totals are not of the same work",
                  std::abs(change) * 100, change < 0 ? "fewer" : "more"));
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

Result<api::WhatIf> what_if(Past past, Supposition supposition, const Progress& progress) {
  const Period period = past.period;
  std::vector<PastJob>& jobs = past.jobs;
  api::WhatIf report{
      .since = period.since, .until = period.until, .currency = supposition.config.prices.currency};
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

  const Story real = as_it_was(past);
  const Policy policy(past.config);
  const Result<Story> as_it_is = replayed(past, policy, {.config = past.config}, progress);
  MUSTER_TRY(as_it_is);
  Result<Story> changed = replayed(past, policy, std::move(supposition), progress);
  MUSTER_TRY(changed);
  note_other_work(as_it_is->course, changed->course, changed->notes);
  for (const std::string& note : as_it_is->notes) report.notes.push_back("as the cluster is, " + note);
  for (const std::string& note : changed->notes) report.notes.push_back("with the change, " + note);

  const Comparison comparison(real, *as_it_is, *changed, period);
  report.real = real.course;
  report.present = as_it_is->course;
  report.other = changed->course;
  report.peers = changed->peers;
  report.queues = comparison.fortunes(queues);
  report.users = comparison.fortunes(users);
  report.fidelity = comparison.fidelity();
  return report;
}

}  // namespace muster::sim
