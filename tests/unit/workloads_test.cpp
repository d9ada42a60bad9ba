// What must hold of whole schedules, over seeded random workloads in which jobs end as they would.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <random>
#include <ranges>

#include "format/config_file.h"
#include "sim/forecast.h"
#include "sim/virtual_cluster.h"
#include "world.h"

namespace muster::testing {
namespace {

struct Mix {
  bool all_have_limits = true;
  bool all_run_to_their_limits = false;
  bool some_checkpoint = false;
};

class Workload {
 public:
  Workload(unsigned seed, const std::string& policy, Mix mix)
      : random_(seed),
        mix_(mix),
        virtual_(
            control::Cluster(format::parse_config(gpu_nodes(kNodes) + policy, "test").value(), {}, Instant{}),
            Instant{},
            {.fate_of = [this](const Job& job) { return fate_of(job); },
             .on_change = [this](const JobPtr& job) { jobs[job->id] = job; }}) {
    for (int node = 1; node <= kNodes; ++node)
      cluster().node_connected(fmt::format("n{}", node), {.agent_id = std::to_string(node)}, {}, now());
  }

  control::Cluster& cluster() { return virtual_.cluster(); }
  [[nodiscard]] Instant now() const { return virtual_.now(); }

  void submit() {
    constexpr std::array kGpus{1, 1, 2, 3, 4, 6, 8, 12, 16, 32};
    const std::vector<QueueConfig>& queues = cluster().config().queues;
    JobSpec spec{.queue = queues[below(queues.size())].name,
                 .groups = {{.command = {{"job"}}, .gpus = kOneGpu * kGpus.at(below(kGpus.size()))}},
                 .grace = 30s * below(3)};
    if (spec.groups[0].gpus == kOneGpu && below(2) == 0)
      spec.groups[0].gpus = MilliGpus{100} * (1 + below(9));
    if (below(4) == 0) spec.groups[0].cpus = kOneCpu * (1 + below(40));
    if (mix_.all_have_limits || below(2) == 0) spec.time = 10min * (1 + below(18));
    if (mix_.some_checkpoint && below(2) == 0) spec.checkpoint = 5min;
    ASSERT_TRUE(cluster().submit({.spec = spec, .owner = {.name = fmt::format("u{}", below(3))}}, now()));
    virtual_.decide();
  }

  // To the next thing that happens, or by some minutes. Returns whether anything is left to happen.
  bool go_on() {
    const std::optional<Instant> next = virtual_.next_event();
    virtual_.advance_to(std::min(next.value_or(Instant::max()), now() + (1min * (1 + below(20)))));
    virtual_.decide();
    return next.has_value();
  }

  // Until all have ended.
  void run_jobs(int count) {
    for (int step = 0; go_on() || step < count; ++step) {
      ASSERT_LT(step, 5000);
      if (step < count) submit();
    }
  }

  [[nodiscard]] std::vector<JobPtr> waiting() const {
    std::vector<JobPtr> found;
    for (const auto& [id, job] : jobs) {
      if (job->state == JobState::kPending) found.push_back(job);
    }
    return found;
  }

  std::map<JobId, JobPtr> jobs;

 private:
  static constexpr int kNodes = 5;

  std::int64_t below(std::size_t bound) { return static_cast<std::int64_t>(random_() % bound); }

  // Some would overrun their limits, and so hold their room for their grace too.
  [[nodiscard]] std::optional<sim::VirtualCluster::Fate> fate_of(const Job& job) const {
    const Duration limit = job.spec->time.value_or(3h);
    const Duration whole =
        mix_.all_run_to_their_limits ? limit : limit * (1 + (static_cast<int>(job.id) * 7 % 12)) / 10;
    return sim::VirtualCluster::Fate{.at = job.attempts.back().start + whole - job.work_kept()};
  }

  std::mt19937 random_;
  Mix mix_;
  sim::VirtualCluster virtual_;
};

std::string fifo_to_depth(unsigned depth) {
  return fmt::format("queues: [{{name: q, order: fifo}}]\nreservation_depth: {}", depth);
}

TEST(Workloads, BackfillNeverMovesAReservationLater) {
  int backfilled = 0;
  for (unsigned seed = 1; seed <= seeds(20) && !HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    Workload load(seed, fifo_to_depth(1 + (seed % 8)), {.all_have_limits = seed % 3 > 0});
    for (int step = 0; step < 60; ++step) {
      std::map<JobId, Instant> promised;
      for (const JobPtr& job : load.waiting()) {
        if (const std::optional<Instant> start = load.cluster().reserved_start(job->id))
          promised[job->id] = *start;
      }
      load.submit();
      backfilled += !promised.empty() && load.jobs.rbegin()->second->state == JobState::kRunning ? 1 : 0;
      for (const auto& [id, start] : promised) {
        if (load.jobs[id]->state != JobState::kPending) continue;
        EXPECT_LE(load.cluster().reserved_start(id).value_or(Instant::max()), start) << "job " << to_text(id);
      }
      load.go_on();
    }
  }
  EXPECT_GT(backfilled, 50);
}

TEST(Workloads, TheFirstInLineStartsNoLaterThanItWasEverPromised) {
  for (unsigned seed = 1; seed <= seeds(20) && !HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    Workload load(seed, fifo_to_depth(1 + (seed % 8)), {.all_have_limits = seed % 3 > 0});
    std::map<JobId, Instant> promised;
    for (int step = 0; load.go_on() || step < 60; ++step) {
      if (step < 60) load.submit();
      if (load.waiting().empty()) continue;
      const JobId first = load.waiting().front()->id;
      if (const std::optional<Instant> start = load.cluster().reserved_start(first))
        promised[first] = std::min(promised.try_emplace(first, *start).first->second, *start);
    }
    for (const auto& [id, start] : promised)
      EXPECT_LE(load.jobs[id]->attempts.at(0).start, start) << to_text(id);
  }
}

const std::string kTeams = R"(
queues:
- {name: a, guarantee: {gpus: 16}}
- {name: b, guarantee: {gpus: 16}, order: shortest, time_sharing: true}
- {name: c, weight: 3})";
const std::string kAllClaims = "rebalance: true" + kTeams;

TEST(Workloads, EvictionsNeverGoRoundInALoop) {
  for (unsigned seed = 1; seed <= seeds(20) && !HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    Workload load(seed, kAllClaims, {.all_have_limits = false, .some_checkpoint = true});
    load.run_jobs(60);
    for (const auto& [id, job] : load.jobs) {
      EXPECT_TRUE(job->ended());
      EXPECT_LT(job->attempts.size(), 30) << "job " << to_text(id);
    }
  }
}

// While the victims leave, an arrival or an end can give a third job a right over the claimant.
TEST(Workloads, AnEvictionStartsItsClaimantOrRarelyAJobWithABetterRight) {
  int evictions = 0;
  int for_a_third = 0;
  for (unsigned seed = 1; seed <= seeds(20) && !HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    Workload load(seed, kTeams, {.all_have_limits = false, .some_checkpoint = true});
    load.run_jobs(60);
    for (const auto& [id, job] : load.jobs) {
      for (const Attempt& attempt : job->attempts) {
        if (!attempt.displaced) continue;
        ++evictions;
        const Instant told = *attempt.end - job->spec->stop_grace();
        const auto follows = [&](const JobPtr& other) {
          return other != job && std::ranges::any_of(other->attempts, [&](const Attempt& own) {
                   return own.start >= told && own.start <= told + 1min;
                 });
        };
        if (follows(load.jobs[*attempt.displaced->by])) continue;
        ++for_a_third;
        EXPECT_TRUE(std::ranges::any_of(load.jobs | std::views::values, follows))
            << "job " << to_text(id) << " was stopped for nothing: " << attempt.displaced->text;
      }
    }
  }
  EXPECT_GT(evictions, 100);
  EXPECT_LE(for_a_third, evictions / 50);
}

TEST(Workloads, EstimatesComeTrueIfJobsRunToTheirLimitsAndNoneArrive) {
  for (unsigned seed = 1; seed <= seeds(10) && !HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    Workload load(seed, "queues: [{name: a, weight: 2}, {name: b, order: fifo}, {name: c, order: shortest}]",
                  {.all_run_to_their_limits = true});
    for (int step = 0; step < 25; ++step, load.go_on()) load.submit();
    sim::Forecaster forecaster(load.cluster().picture(load.now()), 10'000);
    std::vector<api::Job> views;
    for (const JobPtr& job : load.waiting())
      forecaster.complete(views.emplace_back(api::view_of(*job, std::nullopt)));
    while (load.go_on()) {
    }
    for (const api::Job& view : views)
      EXPECT_EQ(view.estimated_start, load.jobs[view.id]->attempts.at(0).start) << to_text(view.id);
  }
}

TEST(Workloads, AdviceToStartNowDoesStartTheJob) {
  int followed = 0;
  for (unsigned seed = 1; seed <= seeds(20) && !HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    Workload load(seed, seed % 2 == 0 ? kAllClaims : fifo_to_depth(4), {.all_have_limits = false});
    for (int step = 0; step < 15; ++step, load.go_on()) load.submit();
    const control::Picture picture = load.cluster().picture(load.now());
    sim::Forecaster forecaster(picture, 500);
    for (const JobPtr& job : load.waiting()) {
      api::Job view = api::view_of(*job, std::nullopt);
      forecaster.complete(view);
      for (const Advice& advice : view.advice) {
        if (advice.start > picture.at) continue;
        sim::VirtualCluster copy(
            control::Cluster(picture), picture.at,
            {.fate_of = [](const Job&) { return std::nullopt; }, .on_change = [](const JobPtr&) {}});
        ASSERT_TRUE(copy.cluster().update({job->id}, advice.change, {.admin = true}, picture.at));
        copy.decide();
        EXPECT_EQ(copy.cluster().find(job->id)->state, JobState::kRunning) << "job " << to_text(job->id);
        ++followed;
      }
    }
  }
  EXPECT_GT(followed, 20);
}

}  // namespace
}  // namespace muster::testing
