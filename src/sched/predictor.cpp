#include "sched/predictor.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

namespace muster::sched {
namespace {

constexpr std::size_t kRunsKept = 64;
constexpr double kFading = 0.85;  // From one run to the one before it.
constexpr double kAlike = 4;      // For each of name, size and limit.
constexpr double kHunchWeight = 0.5;
constexpr Duration kHunch = 30min;  // For a job of which nothing is known.

// Without its digits, so that sweep-17 learns from sweep-16. FNV-1a, since it is stored.
std::int64_t hash_of(const std::string& name) {
  std::uint32_t hash = 2166136261U;
  for (const unsigned char letter : name) {
    if (letter < '0' || letter > '9') hash = (hash ^ letter) * 16777619U;
  }
  return hash;
}

PastRun traits_of(const JobSpec& spec) {
  PastRun run{.name = hash_of(spec.name), .limit_s = spec.time.value_or(0s) / 1s};
  for (const TaskGroup& group : spec.groups) {
    run.size += group.gpus > MilliGpus{0} ? -whole_gpus(group.gpus).count
                                          : group.cpus.value_or(kOneCpu).count * group.nodes.value_or(1);
  }
  return run;
}

double log_of(Duration time) { return std::log(static_cast<double>(std::max<Duration>(time, 1s).count())); }

}  // namespace

Predictor::Predictor(const std::vector<RunHistory>& histories) {
  for (const RunHistory& history : histories)
    by_user_[history.user].runs.assign(history.runs.begin(), history.runs.end());
}

void Predictor::learn(const std::string& user, const JobSpec& spec, Duration ran) {
  auto& [runs, has_changed] = by_user_[user];
  runs.emplace_back(traits_of(spec)).ms = ran.count();
  if (runs.size() > kRunsKept) runs.pop_front();
  if (!std::exchange(has_changed, true)) changed_.push_back(user);
}

// A weighted geometric mean, since run times span seconds to weeks, of what was left of the runs that lasted
// at least as long. As it outlasts them, the hunch takes over: a job runs on for as long as it has run.
Duration Predictor::remaining(const std::string& user, const JobSpec& spec, Duration done) const {
  const Duration longest = spec.time.value_or(24h * 3650);
  double weights = kHunchWeight;
  double sum = kHunchWeight * log_of(std::min(std::max(done, spec.time ? *spec.time / 2 : kHunch), longest));
  if (const auto history = by_user_.find(user); history != by_user_.end()) {
    const PastRun own = traits_of(spec);
    double recency = 1;
    for (const PastRun& run : history->second.runs | std::views::reverse) {
      const double weight = recency * (run.name == own.name ? kAlike : 1) *
                            (run.size == own.size ? kAlike : 1) * (run.limit_s == own.limit_s ? kAlike : 1) /
                            kAlike;
      recency *= kFading;
      if (Duration{run.ms} <= done) continue;
      sum += weight * log_of(std::min(Duration{run.ms} - done, longest));
      weights += weight;
    }
  }
  return std::min(Duration{std::llround(std::exp(sum / weights))}, longest);
}

std::vector<RunHistory> Predictor::histories() const {
  std::vector<RunHistory> all;
  all.reserve(by_user_.size());
  for (const auto& [user, past] : by_user_)
    all.push_back({.user = user, .runs = {past.runs.begin(), past.runs.end()}});
  std::ranges::sort(all, {}, &RunHistory::user);
  return all;
}

std::vector<RunHistory> Predictor::take_changed() {
  std::vector<RunHistory> changed;
  for (const std::string& user : std::exchange(changed_, {})) {
    Past& past = by_user_.at(user);
    past.has_changed = false;
    changed.push_back({.user = user, .runs = {past.runs.begin(), past.runs.end()}});
  }
  return changed;
}

}  // namespace muster::sched
