#include <fmt/core.h>
#include <gmock/gmock.h>

#include <array>
#include <numbers>
#include <random>

#include "format/config_file.h"
#include "play.h"
#include "world.h"

namespace muster::testing {
namespace {

using ::testing::AllOf;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;
using Phase = Machine::Phase;

// A line of `pools`, of nodes like those of gpu_nodes(). Unless told otherwise it waits 1m, boots in 5m, and
// releases a node after 10m.
std::string pool(const std::string& name, int most, const std::string& more = "price: 30") {
  return fmt::format("- {{name: {}, max_nodes: {}, cpus: 64, memory: 512G, gpus: 'h100:8', {}}}\n", name,
                     most, more);
}

// One own node, which `busy` fills for ten hours.
std::string overflowing(const std::string& pools, const std::string& jobs) {
  return gpu_nodes(1) + "pools:\n" + pools + "jobs:\n- {name: busy, gpus: 8, time: 10h, runtime: 10h}\n" +
         jobs;
}

std::vector<std::string> nodes_of(const api::Attempt& attempt) {
  std::vector<std::string> names(attempt.tasks.size());
  std::ranges::transform(attempt.tasks, names.begin(), &api::Task::node);
  return names;
}

TEST(Pools, AGangOverflowsAfterTheWaitAndItsNodesAreReleasedWhenIdle) {
  const Play play(overflowing(pool("cloud", 8), "- {name: gang, gpus: 24, runtime: 1h}"));
  EXPECT_EQ(play.start("gang"), 6min);
  EXPECT_THAT(nodes_of(play.job("gang").attempts.at(0)), ElementsAre("cloud-1", "cloud-2", "cloud-3"));
  EXPECT_EQ(std::pair(play.pool("cloud").started, play.pool("cloud").up), std::pair(std::int64_t{3}, 0));
  EXPECT_DOUBLE_EQ(play.pool("cloud").bill, 3 * 30 * 75 / 60.0);
}

TEST(Pools, TheBillEndsWithTheMachinesAndNotWithThePeriod) {
  const Play play("until: 9h\npools:\n" + pool("cloud", 1) + "jobs: [{name: job, gpus: 8, runtime: 45m}]");
  EXPECT_DOUBLE_EQ(play.pool("cloud").bill, 30);
}

TEST(Pools, AReasonNamesOnlyThoseThatTheJobCouldUse) {
  const Play play("until: 30s\npools:\n" + pool("one", 1) + pool("other", 1) +
                  "jobs: [{name: job, gpus: 8, runtime: 1h, require: {pool: other}}]");
  EXPECT_THAT(play.reason("job").text, AllOf(HasSubstr("pool 'other'"), Not(HasSubstr("pool 'one'"))));
}

TEST(Pools, NothingIsStartedThatWouldNotLetAJobRun) {
  const Play play(gpu_nodes(1) + "pools:\n" + pool("cloud", 2) + R"(
queues: [{name: capped, limit: {gpus: 8}}, {name: open}]
jobs:
- {name: first, queue: capped, gpus: 8, time: 1h, runtime: 1h}
- {name: over-its-limit, queue: capped, gpus: 8, runtime: 4m, time: 4m}
- {name: dependent, queue: open, gpus: 8, after: [over-its-limit], runtime: 30s, time: 30s}
- {name: soon-enough, queue: open, gpus: 8, submit: 1h4m10s, runtime: 1m}
- {name: too-large, queue: open, gpus: 32, runtime: 1h}
- {name: other-type, queue: open, gpus: 8, gpu_type: a100, runtime: 1h})");
  EXPECT_EQ(play.pool("cloud").started, 0);
  EXPECT_EQ(play.start("over-its-limit"), 1h);
  EXPECT_EQ(play.job("too-large").state, JobState::kRejected);
  EXPECT_EQ(play.job("other-type").state, JobState::kRejected);
}

TEST(Pools, NoneIsRentedForAJobThatOwnNodesWouldStartAsSoon) {
  const Play play(
      overflowing(pool("cloud", 2), "- {name: next, gpus: 8, time: 1h, runtime: 1h, submit: 9h55m}"));
  EXPECT_EQ(play.start("next"), 10h);
  EXPECT_EQ(play.pool("cloud").started, 0);
}

TEST(Pools, SmallJobsAndArraysShareAsFewNodesAsTheyNeed) {
  const Play play(overflowing(pool("cloud", 8), many(12, "small", "gpus: 1, runtime: 1h")));
  EXPECT_EQ(play.pool("cloud").started, 2);
  EXPECT_EQ(play.start("small12"), 6min);

  World world("pools:\n" + pool("cloud", 8));
  world.submit("gpus: 4, array: 1-100%5");
  world.pass(1min);
  EXPECT_EQ(world.cluster().pools(world.now()).at(0).starting, 3);
}

TEST(Pools, TheCheapestGoesFirstAndOwnNodesBeforeAny) {
  const Play play(
      overflowing(pool("dear", 4, "price: 50, idle: 20h") + pool("cheap", 1, "price: 20, idle: 20h"), R"(
- {name: a, gpus: 8, runtime: 1h}
- {name: b, gpus: 8, runtime: 1h}
- {name: later, gpus: 8, runtime: 1h, submit: 11h})"));
  EXPECT_EQ(play.pool("cheap").started, 1);
  EXPECT_EQ(play.pool("dear").started, 1);
  EXPECT_EQ(play.node("later"), "n1");
}

TEST(Pools, AGangIsNotSplitBetweenTheSiteAndACloud) {
  const Play play(gpu_nodes(1) + "pools:\n" + pool("cloud", 2) +
                  "jobs: [{name: gang, gpus: 16, runtime: 1h}]");
  EXPECT_THAT(nodes_of(play.job("gang").attempts.at(0)), Each(StartsWith("cloud-")));
}

TEST(Pools, AGangIsNotStarvedOfAPoolBySmallJobs) {
  std::string stream;
  for (int minute = 0; minute < 600; minute += 20)
    stream += fmt::format("- {{name: s{0}, gpus: 8, time: 1h, runtime: 50m, submit: {0}m}}\n", minute);
  const Play play("pools:\n" + pool("cloud", 4) + "jobs:\n" + stream +
                  "- {name: gang, gpus: 32, time: 1h, runtime: 1h, submit: 45m}");
  EXPECT_LT(play.start("gang"), 2h);
}

TEST(Pools, OneJobMayNeedSeveral) {
  const Play play(gpu_nodes(4) + R"(
pools:
- {name: a, nodes: 'n[1-2]'}
- {name: b, nodes: 'n[3-4]'}
jobs: [{name: gang, gpus: 32, runtime: 1h, submit: 1h}])");
  EXPECT_EQ(play.start("gang"), 66min);
}

TEST(Pools, AGangIsNotStarvedOfOwnNodesThatAreOff) {
  std::string stream;
  for (int minute = 0; minute < 600; minute += 50)
    stream += fmt::format("- {{name: s{0}, gpus: 8, time: 55m, runtime: 51m, submit: {0}m}}\n", minute);
  const Play play(gpu_nodes(4) + "pools: [{name: racks, nodes: 'n[2-4]'}]\njobs:\n" + stream +
                  "- {name: gang, gpus: 32, time: 1h, runtime: 1h, submit: 70m}");
  EXPECT_LT(play.start("gang"), 2h);
}

TEST(Pools, AJobThatHoldsOutHidesNoneThatIsLikeIt) {
  const Play play("pools:\n" + pool("cloud", 2) + R"(
jobs:
- {name: thrifty, gpus: 8, time: 1h, runtime: 1h, deadline: 24h, optimize: cost}
- {name: hurried, gpus: 8, time: 1h, runtime: 1h, deadline: 2h}
- {name: impatient, gpus: 16, time: 1h, runtime: 1h, max_wait: 3m, submit: 5h})");
  EXPECT_LE(play.end("hurried"), 2h);
  EXPECT_LE(play.end("thrifty"), 24h);
  EXPECT_LE(play.pool("cloud").started, 2);
}

TEST(Pools, WhatCouldBeRentedIsNoCoverForAGuarantee) {
  const Play play(gpu_nodes(1) + "pools:\n" + pool("cloud", 9, "allow: {queues: [owner]}") + R"(
queues: [{name: owner, guarantee: {gpus: 8}}, {name: guest}]
until: 1h
jobs: [{name: squatter, queue: guest, gpus: 8, preemptible: false, runtime: 9h}])");
  EXPECT_EQ(play.start("squatter"), Play::kNever);
}

TEST(Pools, OnlyWhoIsAllowedAndCanPayGetsNodes) {
  const Play play(
      "queues: [{name: rich}, {name: poor}, {name: barred}]\n"
      "budgets: [{queue: poor, cost: 100, per: month}]\nuntil: 1h\n" +
      gpu_nodes(1) + "pools:\n" + pool("cloud", 8, "price: 30, allow: {queues: [rich, poor]}") + R"(
jobs:
- {name: busy, queue: rich, gpus: 8, runtime: 10h}
- {name: allowed, queue: rich, gpus: 8, runtime: 10h}
- {name: barred, queue: barred, gpus: 8, runtime: 10h}
- {name: affordable, queue: poor, gpus: 8, time: 2h, runtime: 2h}
- {name: one-too-many, queue: poor, gpus: 8, time: 2h, runtime: 2h})");
  EXPECT_EQ(play.pool("cloud").started, 2);
  EXPECT_EQ(play.start("affordable"), 6min);
  EXPECT_EQ(play.start("barred"), Play::kNever);
  EXPECT_THAT(play.reason("one-too-many").text, HasSubstr("pool 'cloud' would cost 60.00"));
}

TEST(Pools, ItKeepsItsLeastAndNeverExceedsItsMost) {
  const Play play("until: 20h\npools:\n" + pool("cloud", 3, "min_nodes: 1") + "jobs:\n" +
                  many(6, "job", "gpus: 8, runtime: 1h"));
  EXPECT_EQ(play.pool("cloud").started, 3);
  EXPECT_EQ(play.pool("cloud").up, 1);
  EXPECT_EQ(play.end("job6"), 2h + 6min);
}

TEST(Pools, OneWithoutCapacityIsBackedOffAndTheNextIsTried) {
  const std::string scenario =
      "events: [{at: 0s, action: capacity, pool: cheap, nodes: 1}]\n" +
      overflowing(pool("cheap", 4, "price: 10") + pool("dear", 4), "- {name: gang, gpus: 16, runtime: 1h}\n");
  const Play play(scenario);
  EXPECT_EQ(play.start("gang"), 6min);
  EXPECT_EQ(play.node("gang"), "dear-1");
  EXPECT_EQ(play.pool("cheap").bill, 0) << "half a gang's nodes are not kept";
  EXPECT_THAT(Play("until: 70s\n" + scenario).reason("gang").text,
              AllOf(HasSubstr("pool 'cheap' is tried again in 20s (it has no capacity)"),
                    HasSubstr("pool 'dear' is starting 2 nodes for it")));
}

TEST(Pools, TheSitesOwnNodesArePoweredDownAndUp) {
  const Play play(gpu_nodes(4) + R"(
pools: [{name: racks, nodes: 'n[2-4]', wait: 0s, boot_time: 3m, idle: 30m}]
jobs:
- {name: small, gpus: 8, runtime: 1h, submit: 2h}
- {name: wide, gpus: 24, runtime: 1h, submit: 4h})");
  EXPECT_EQ(std::pair(play.start("small"), play.node("small")), std::pair(Duration(2h), std::string("n1")));
  EXPECT_EQ(play.start("wide"), 4h + 3min);
  EXPECT_EQ(play.pool("racks").started, 2);
  EXPECT_EQ(play.pool("racks").up, 0);
}

// With a provider that the test plays.
class PoolTest : public ::testing::Test {
 protected:
  [[nodiscard]] Phase phase(const std::string& node) const {
    return world.cluster().find_node(node)->machine->phase;
  }
  [[nodiscard]] PoolStatus status() const { return world.cluster().pools(world.now()).at(0); }
  void created(const std::string& node) {
    world.act([&](control::Cluster& cluster, Instant now) { return cluster.machine_created(node, now), 0; });
  }
  void gone(const std::string& node) {
    world.act([&](control::Cluster& cluster, Instant now) { return cluster.machine_gone(node, now), 0; });
  }

  const std::string config = "pools:\n" + pool("cloud", 4, "wait: 0s, price: 30");
  World world{config};
};

TEST_F(PoolTest, ANodeThatNeverJoinsIsDeletedWithTheRestOfItsGangs) {
  const JobId gang = world.submit("gpus: 16");
  created("cloud-1");
  created("cloud-2");
  world.connect("cloud-1");
  const JobId small = world.submit("gpus: 1");
  world.pass(14min);
  EXPECT_EQ(world.state(small), JobState::kPending) << "it must not take what the gang is about to have";
  world.pass(1min);
  EXPECT_EQ(std::pair(phase("cloud-1"), phase("cloud-2")), std::pair(Phase::kStopping, Phase::kStopping));
  EXPECT_THAT(world.reason(gang).text, HasSubstr("cloud-2 did not join within 15m"));
}

TEST_F(PoolTest, EachFailureInARowDoublesThePause) {
  world.submit("gpus: 8");
  for (const Duration pause : {30s, 60s, 120s, 240s}) {
    ASSERT_EQ(phase("cloud-1"), Phase::kStarting);
    world.act([](control::Cluster& cluster, Instant now) {
      return cluster.provider_failed("cloud", std::vector<std::string>{"cloud-1"}, "no", now), 0;
    });
    gone("cloud-1");
    EXPECT_EQ(status().retry_at, world.now() + pause);
    world.pass(pause - 1s);
    EXPECT_EQ(status().starting, 0);
    world.pass(1s);
  }
}

TEST_F(PoolTest, ARestartOrdersNothingTwiceAndForgetsNothing) {
  const JobId gang = world.submit("gpus: 16");
  const std::string id = world.cluster().find_node("cloud-2")->machine->id;
  created("cloud-1");
  world.restart_server();
  EXPECT_EQ(std::pair(status().starting, status().started), std::pair(2, std::int64_t{2}));
  EXPECT_EQ(world.cluster().find_node("cloud-2")->machine->id, id);
  world.connect("cloud-1");
  world.connect("cloud-2");
  EXPECT_EQ(world.state(gang), JobState::kRunning);
}

TEST_F(PoolTest, AMachineThatVanishesCostsItsJobNoRetry) {
  const JobId job = world.submit("gpus: 8, retries: 0");
  world.connect("cloud-1");
  world.disconnect("cloud-1");
  gone("cloud-1");
  world.pass(1min);
  EXPECT_EQ(world.state(job), JobState::kPending);
  EXPECT_EQ(status().starting, 1);
}

TEST_F(PoolTest, ADrainEndsWithItsMachine) {
  const JobId job = world.submit("gpus: 8");
  world.connect("cloud-1");
  ASSERT_TRUE(world.drain("cloud-1"));
  world.exit_all(job);
  world.pass(10min);
  gone("cloud-1");
  world.submit("gpus: 32");
  EXPECT_EQ(status().starting, 4);
}

TEST_F(PoolTest, AConfigurationMayNotForgetAMachineThatRuns) {
  const JobId job = world.submit("gpus: 8");
  EXPECT_THAT(to_text(world.reconfigure(gpu_nodes(1)).error()), HasSubstr("it would run on, forgotten"));
  world.connect("cloud-1");
  world.exit_all(job);
  world.pass(10min);
  gone("cloud-1");
  EXPECT_TRUE(world.reconfigure(gpu_nodes(1)));
  EXPECT_EQ(world.cluster().find_node("cloud-1"), nullptr);
}

TEST(Pools, AFaultyOneIsRefusedWithItsCause) {
  const std::vector<std::pair<std::string, const char*>> cases{
      {"- {name: p, max_nodes: 2}", "the cpus and memory of a node"},
      {pool("p", 2, "min_nodes: 3"), "min_nodes must be from 0 to 2"},
      {pool("p", 2, "price: -1"), "price"},
      {pool("p", 2, "provider: gce"), "there is no provider 'gce'"},
      {pool("p", 2, "provider: ec2, settings: {regoin: x}"), "did you mean 'region'"},
      {pool("p", 2, "labels: {pool: q}"), "muster's own"},
      {pool("p", 2, "notice: {cloud: aws, url: 'http://127.0.0.1'}"), "is not spot"},
      {pool("p", 2, "allow: {queues: [nowhere]}"), "nowhere"},
      {pool("p", 2) + pool("p", 2), "'p'"},
      {pool("p", 100'000'000), "max_nodes must be from 0 to"},
      {"- {name: p, nodes: n1}\n- {name: q, nodes: n1}", "n1"}};
  for (const auto& [pools, cause] : cases) {
    const Result<Config> config = format::parse_config(gpu_nodes(1) + "pools:\n" + pools, "test");
    ASSERT_FALSE(config) << pools;
    EXPECT_THAT(to_text(config.error()), HasSubstr(cause));
  }
}

const std::string kSpotAndNot = "pools:\n" + pool("spot", 4, "price: 10, spot: true") + pool("sure", 4);

TEST(Spot, IsOnlyForJobsThatOptIn) {
  const Play play(kSpotAndNot + R"(
jobs:
- {name: willing, gpus: 4, spot: true, runtime: 1h}
- {name: unwilling, gpus: 4, runtime: 1h, submit: 10m})");
  EXPECT_EQ(play.node("willing"), "spot-1");
  EXPECT_EQ(play.node("unwilling"), "sure-1");
}

TEST(Spot, ANoticeSavesTheWorkAndNeitherKindOfReclaimCostsARetry) {
  const auto with_notice = [](const char* notice) {
    return Play(kSpotAndNot + fmt::format(R"(
events: [{{at: 56m, action: reclaim, node: spot-1, notice: {}}}]
jobs: [{{name: job, gpus: 8, spot: true, checkpoint: 30m, grace: 10s, retries: 0, runtime: 2h}}])",
                                          notice));
  };
  const Play warned = with_notice("2m");
  const Play unwarned = with_notice("0s");
  const auto last_run = [](const Play& play) {
    EXPECT_EQ(play.job("job").state, JobState::kCompleted);
    EXPECT_EQ(play.pool("spot").reclaimed, 1);
    const api::Attempt& attempt = play.job("job").attempts.at(1);
    return *attempt.end - attempt.start;
  };
  EXPECT_EQ(last_run(warned), 70min);
  EXPECT_EQ(last_run(unwarned), 90min);
  EXPECT_EQ(warned.job("job").attempts[0].outcome, Outcome::kPreempted);
}

TEST(Spot, AnElasticJobGoesOnWithWhatIsLeftAndGrowsBack) {
  const Play play("pools:\n" + pool("spot", 8, "spot: true") + R"(
events:
- {at: 1h, action: capacity, pool: spot, nodes: 3, notice: 2m}
- {at: 2h, action: capacity, pool: spot, nodes: 8}
jobs: [{name: job, nodes: 4, min_nodes: 2, gpus: 32, spot: true, checkpoint: 30m, grace: 10s, runtime: 5h}])");
  std::vector<std::size_t> sizes;
  for (const api::Attempt& attempt : play.job("job").attempts) sizes.push_back(attempt.tasks.size());
  EXPECT_THAT(sizes, ElementsAre(4, 3, 4));
  EXPECT_LE(play.job("job").attempts.at(1).start, Instant{62min});
  EXPECT_LT(play.pool("spot").node_hours, 22) << "no node is rented twice";
}

TEST(Spot, APoolThatIsOftenReclaimedLosesTheJobsThatWouldLoseMuch) {
  std::string events = "events:\n";
  for (int minute = 20; minute <= 240; minute += 20)
    events += fmt::format("- {{at: {}m, action: reclaim, node: spot-1}}\n", minute);
  const Play play(kSpotAndNot + events + R"(
jobs:
- {name: witness, gpus: 8, spot: true, checkpoint: 1m, time: 4h, runtime: 3h}
- {name: saving, gpus: 8, spot: true, checkpoint: 5m, time: 8h, runtime: 8h, submit: 6h}
- {name: unsaved, gpus: 8, spot: true, time: 8h, runtime: 8h, submit: 7h})");
  EXPECT_THAT(play.node("saving"), StartsWith("spot-"));
  EXPECT_THAT(play.node("unsaved"), StartsWith("sure-"));
}

TEST(Spot, ADeadlineAtRiskSendsTheJobToOnDemand) {
  std::string events = "events:\n";
  for (int minute = 15; minute <= 600; minute += 15)
    events += fmt::format("- {{at: {}m, action: reclaim, node: spot-1}}\n", minute);
  const Play play(
      "pools:\n" + pool("spot", 1, "price: 0.1, spot: true") + pool("sure", 1) + events +
      "jobs: [{name: job, gpus: 8, spot: true, checkpoint: 30m, time: 2h, runtime: 2h, deadline: 5h}]");
  EXPECT_EQ(play.node("job"), "spot-1");
  EXPECT_EQ(play.job("job").attempts.back().tasks[0].node, "sure-1");
  EXPECT_LE(play.end("job"), 5h);
}

TEST(Spot, AJobAtRiskStaysOnSpotIfNothingElseCanHoldIt) {
  const std::string job = "jobs: [{name: job, gpus: 16, spot: true, time: 2h, runtime: 2h, deadline: 3h}]";
  const std::string spot = "pools:\n" + pool("spot", 2, "price: 1, spot: true");
  EXPECT_EQ(Play(spot + pool("sure", 1) + job).start("job"), 6min);
  const Play refused("events: [{at: 0s, action: capacity, pool: sure, nodes: 0}]\n" + spot + pool("sure", 2) +
                     job);
  EXPECT_LE(refused.end("job"), 3h);
  EXPECT_EQ(refused.pool("spot").started, 2);
}

TEST(Spot, EfficiencyFallsWithTheRateAndTheStretch) {
  EXPECT_EQ((Exposure{.stretch = 1h}).efficiency(), 1);
  EXPECT_NEAR((Exposure{.reclaim_rate = 1, .stretch = 1h}).efficiency(), 1 / (std::numbers::e - 1), 1e-9);
  EXPECT_NEAR((Exposure{.reclaim_rate = 1, .stretch = 1s, .restart = 1h}).efficiency(), 0.5, 1e-3);
  EXPECT_GT((Exposure{.reclaim_rate = 1e3, .stretch = 1000h}).efficiency(), 0);
}

std::string random_scenario(unsigned seed) {
  std::mt19937 random(seed);
  const auto below = [&](int bound) { return static_cast<int>(random() % bound); };
  std::string text = gpu_nodes(3) + "pools:\n- {name: racks, nodes: 'n[2-3]'}\n" +
                     pool("spot", 4, "price: 10, spot: true, wait: 0s") + pool("sure", 4) + "events:\n";
  for (int count = 0; count < 12; ++count) {
    text += fmt::format("- {{at: {}m, action: reclaim, node: spot-{}, notice: {}m}}\n", below(400),
                        1 + below(4), below(3));
    text += fmt::format("- {{at: {}m, action: capacity, pool: spot, nodes: {}}}\n", below(400), below(5));
  }
  text += "jobs:\n";
  for (int count = 0; count < 25; ++count) {
    const std::array sizes{"gpus: 1",  "gpus: 0.5", "gpus: 8",
                           "gpus: 16", "gpus: 32",  "gpus: 32, nodes: 4, min_nodes: 1"};
    const std::array extras{"time: 3h", "checkpoint: 10m", "time: 2h, deadline: 6h",
                            "time: 2h, deadline: 9h, optimize: cost"};
    text += fmt::format("- {{name: j{}, {}, {}, spot: {}, submit: {}m, runtime: {}m}}\n", count,
                        sizes.at(below(6)), extras.at(below(4)), below(2) == 0, below(300), 1 + below(25));
  }
  return text;
}

TEST(Pools, WhateverHappensEveryJobEndsAndNoMachineIsLeft) {
  for (unsigned seed = 0; seed < seeds(12); ++seed) {
    SCOPED_TRACE(random_scenario(seed));
    const Play play(random_scenario(seed));
    for (const api::Job& job : play.schedule().jobs) {
      EXPECT_EQ(job.state, JobState::kCompleted) << job.name;
      for (const api::Attempt& attempt : job.attempts)
        EXPECT_EQ(std::ranges::count(attempt.tasks, attempt.tasks[0].pool, &api::Task::pool),
                  std::ssize(attempt.tasks));
    }
    for (const PoolStatus& each : play.schedule().pools)
      EXPECT_EQ(each.up + each.starting + each.stopping, 0) << each.name;
  }
}

}  // namespace
}  // namespace muster::testing
