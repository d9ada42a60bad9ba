#include "play.h"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <map>

namespace muster::testing {
namespace {

sim::Schedule run(const std::string& scenario_yaml) {
  const Result<sim::Scenario> scenario = sim::parse_scenario(scenario_yaml, "test");
  EXPECT_TRUE(scenario) << to_text(scenario.error());
  return sim::simulate(scenario.value()).value();
}

}  // namespace

Play::Play(const std::string& scenario_yaml) : schedule_(run(scenario_yaml)) {}

const api::Job& Play::job(const std::string& name) const {
  return schedule_.jobs.at(std::ranges::find(schedule_.jobs, name, &api::Job::name) - schedule_.jobs.begin());
}

const PoolStatus& Play::pool(const std::string& name) const {
  return schedule_.pools.at(std::ranges::find(schedule_.pools, name, &PoolStatus::name) -
                            schedule_.pools.begin());
}

Duration Play::start(const std::string& name) const {
  return job(name).attempts.empty() ? kNever : job(name).attempts.front().start.time_since_epoch();
}

Duration Play::end(const std::string& name) const {
  return job(name).end.value_or(Instant{kNever}).time_since_epoch();
}

std::vector<std::string> Play::order() const {
  std::multimap<Instant, std::string> by_start;
  for (const api::Job& job : schedule_.jobs) {
    if (!job.attempts.empty()) by_start.emplace(job.attempts.front().start, job.name);
  }
  std::vector<std::string> names;
  names.reserve(by_start.size());
  for (const auto& [start, name] : by_start) names.push_back(name);
  return names;
}

std::vector<std::string> Play::evicted() const {
  std::vector<std::string> names;
  for (const api::Job& job : schedule_.jobs) {
    for (const api::Attempt& attempt : job.attempts) {
      if (attempt.displaced) names.push_back(job.name);
    }
  }
  return names;
}

std::int64_t Play::gpus_of(const std::string& queue) const {
  std::int64_t gpus = 0;
  for (const api::Job& job : schedule_.jobs)
    gpus += job.queue == queue && job.state == JobState::kRunning ? whole_gpus(job.gpus).count : 0;
  return gpus;
}

std::string many(int count, const std::string& stem, const std::string& fields) {
  std::string lines;
  for (int number = 1; number <= count; ++number)
    lines += fmt::format("- {{name: {}{}, {}}}\n", stem, number, fields);
  return lines;
}

}  // namespace muster::testing
