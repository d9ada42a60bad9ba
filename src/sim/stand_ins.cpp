#include "sim/stand_ins.h"

#include <fmt/core.h>

#include <utility>

#include "model/admission_rules.h"
#include "model/limits.h"
#include "model/text.h"

namespace muster::sim {
namespace {

// What it had to do from the start of the period on, apart from work that was thrown away.
Duration work_of(const Job& job, Instant since) {
  Duration work{};
  for (const Attempt& attempt : job.attempts) {
    const bool was_cut_short = is_displacement(attempt.outcome) || attempt.outcome == Outcome::kNodeFailed;
    if (!attempt.end || (was_cut_short && !job.spec->checkpoint && job.spec->may_run_again())) continue;
    const Period ever_after{.since = since, .until = Instant::max()};
    const Duration worked = ever_after.overlap(
        attempt.start, was_cut_short ? attempt.halted.value_or(*attempt.end) : attempt.end);
    work += job.spec->is_elastic() ? worked * std::ssize(attempt.tasks) / *job.spec->groups[0].nodes : worked;
  }
  return work;
}

// It has ended by itself, or was cancelled as it ran, so that its length is known.
bool has_run_its_course(const PastJob& job) {
  return job.end && !job.runs.empty() && job.runs.back().end == job.end;
}

Duration typical_work(std::span<const PastJob> jobs) {
  std::vector<Duration> lengths;
  for (const PastJob& job : jobs) {
    if (has_run_its_course(job)) lengths.push_back(work_of(*job.whole, Instant{}));
  }
  if (lengths.empty()) return 1h;
  const auto middle = lengths.begin() + (std::ssize(lengths) / 2);
  std::ranges::nth_element(lengths, middle);
  return *middle;
}

// Without all that ties it to other jobs or to the calendar, which its time of arrival stands for.
JobSpec untied(const Job& job) {
  JobSpec spec = job.whole_spec();
  // Events find it by its name, while the guess of its run time ignores digits.
  spec.name = fmt::format("{}-{}", spec.name.substr(0, limits::kNameBytes / 2), to_text(job.id));
  spec.after.clear();
  spec.depends.clear();
  spec.depends_on_any = spec.keep_if_unmet = spec.hold = false;
  spec.near = spec.apart_from = std::nullopt;
  spec.affinity_level.clear();
  spec.array.reset();
  spec.begin.reset();
  if (spec.deadline && !spec.time) spec.deadline.reset();
  spec.retries = 0;
  spec.run_once = !spec.may_run_again();
  spec.runs_on = RunsOn::kAll;
  spec.env = {};
  return spec;
}

// Terminals, pods and what a service or a pipeline makes don't cross to a peer.
bool could_have_left(const JobSpec& spec) {
  return !is_tied_to_its_cluster(spec) && !spec.interactive && spec.runs_on != RunsOn::kNone &&
         !spec.is_of_pods() && spec.part_of.empty();
}

ScenarioJob stand_in_for(const PastJob& past, Period period, Duration typical) {
  const Job& job = *past.whole;
  ScenarioJob stand_in{.spec = untied(job),
                       .runtime = work_of(job, period.since),
                       .user = job.owner.name,
                       .groups = job.owner.groups.get(),
                       .was_there_before = past.ready < period.since,
                       .takes_any_queue = true};
  stand_in.stays_home = stand_in.was_there_before || !could_have_left(*job.spec);
  // Those that ran at the start get their room before those that waited.
  const bool was_running = std::ranges::any_of(past.runs, [&](const PastJob::Run& run) {
    return run.start < period.since && run.end.value_or(Instant::max()) > period.since;
  });
  stand_in.submit = past.ready >= period.since ? past.ready - period.since : Duration{was_running ? 0 : 1};
  std::optional<Duration>& limit = stand_in.spec.time;
  if (has_run_its_course(past)) {
    // Its attempts have become one, and a job that timed out has taken a little longer than its limit.
    if (job.attempts.size() > 1 && limit) limit = std::max(*limit, stand_in.runtime);
  } else {
    stand_in.runtime += job.live_attempt() != nullptr ? period.length() : typical;
  }
  if (stand_in.spec.deadline) stand_in.spec.deadline = std::max(stand_in.spec.deadline, limit);
  if (was_running || !stand_in.spec.deadline) stand_in.spec.optimize = Optimize::kNone;
  stand_in.runtime = std::clamp<Duration>(stand_in.runtime, 1ms, limit.value_or(Duration::max()));
  return stand_in;
}

// What is the same as its queue's default probably came from there, and should follow another configuration.
void forget_defaults(JobSpec& spec, const Policy& present) {
  const Queue* queue = present.find_queue(spec.queue);
  if (queue == nullptr) return;
  const QueueRules& rules = queue->rules;
  if (spec.grace == rules.grace.value_or(JobSpec{}.stop_grace())) spec.grace.reset();
  if (!spec.deadline && spec.time == usual_time_in(*queue)) spec.time.reset();
}

// The jobs were all let in, and an array that counted as one is now many.
void lift_limits_on_waiting(UserLimit& limit, std::vector<QueueConfig>& queues) {
  limit.waiting.reset();
  for (QueueConfig& queue : queues) lift_limits_on_waiting(queue.user_limit, queue.queues);
}

}  // namespace

Scenario scenario_for(Config config, const Policy& present, std::span<const PastJob> jobs, Period period,
                      std::vector<std::string>& notes) {
  config.past_usage.clear();
  lift_limits_on_waiting(config.user_limit, config.queues);
  const Policy policy(config);
  Scenario scenario{.config = std::move(config), .until = period.length(), .wants_advice = false};
  const Duration typical = typical_work(jobs);
  std::map<std::string, std::int64_t> homeless;
  for (const PastJob& past : jobs) {
    ScenarioJob& job = scenario.jobs.emplace_back(stand_in_for(past, period, typical));
    forget_defaults(job.spec, present);
    if (const Queue* queue = policy.find_queue(job.spec.queue); queue == nullptr || !queue->is_leaf())
      ++homeless[std::exchange(job.spec.queue, {})];
    if (past.end && !has_run_its_course(past))
      scenario.events.push_back({.at = std::max(*past.end - period.since, job.submit),
                                 .action = Event::Action::kCancel,
                                 .job = job.spec.name});
  }
  for (const auto& [queue, count] : homeless)
    notes.push_back(
        fmt::format("queue '{}' takes no jobs, so its {} went to the default", queue, counted(count, "job")));
  return scenario;
}

}  // namespace muster::sim
