#include <fmt/core.h>
#include <gmock/gmock.h>

#include "model/spec_pool.h"
#include "play.h"
#include "sim/forecast.h"
#include "world.h"

namespace muster::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::Gt;
using ::testing::Le;
using ::testing::StartsWith;

Job given(SpecPool& pool, const JobSpec& spec) {
  Job job;
  pool.give(job, spec);
  EXPECT_TRUE(Job(job).whole_spec() == spec);
  EXPECT_EQ(job.name(), spec.name);
  return job;
}

TEST(SpecPool, JobsOfASweepShareAllButTheirNamesAndArguments) {
  SpecPool pool;
  const Job first = given(pool, {.name = "lr-1", .groups = {{.command = {{"train", "--lr", "1"}}}}});
  EXPECT_EQ(given(pool, {.name = "lr-20", .groups = {{.command = {{"train", "", "\xFF"}}}}}).spec,
            first.spec);
  EXPECT_NE(given(pool, {.name = "lr-3", .groups = {{.command = {{"train"}}}}, .retries = 1}).spec,
            first.spec);

  const Job script = given(pool, {.name = "7", .groups = {{.script = "echo $1", .arguments = {"a"}}}});
  EXPECT_EQ(given(pool, {.name = "8", .groups = {{.script = "echo $1"}}}).spec, script.spec);
  EXPECT_THAT(script.whole_group(0).arguments, ElementsAre("a"));
}

TEST(SpecPool, WhatCannotBePackedStaysWhole) {
  SpecPool pool;
  for (const JobSpec& spec :
       {JobSpec{.name = "long-1", .groups = {{.command = {{"echo", std::string(70'000, 'x')}}}}},
        JobSpec{.name = "nul-1", .groups = {{.command = {{"echo", std::string("a\0b", 3)}}}}},
        JobSpec{.name = "two-1", .groups = {{.command = {{"a", "1"}}}, {.command = {{"b", "2"}}}}}})
    EXPECT_TRUE(*given(pool, spec).spec == spec);
}

TEST(SpecPool, AChangeToOneJobLeavesItsWordsAndTheOthersAlone) {
  World world(gpu_nodes(1));
  const auto submit = [&](const std::string& number) {
    const JobSpec spec{.name = "run-" + number, .groups = {{.command = {{"train", number}}}}, .hold = true};
    return world.act([&](control::Cluster& cluster, Instant now) {
      return cluster.submit({.spec = spec, .owner = user_named("ada")}, now).value();
    });
  };
  const JobId first = submit("1");
  const JobId second = submit("2");
  ASSERT_EQ(world.job(first).spec, world.job(second).spec);
  ASSERT_TRUE(world.update({.id = first}, {.time = 1h}));
  EXPECT_EQ(world.job(first).name(), "run-1");
  EXPECT_THAT(world.job(first).whole_group(0).command.words, ElementsAre("train", "1"));
  EXPECT_EQ(world.job(second).spec->time, std::nullopt);
  EXPECT_EQ(world.cluster().live_jobs(), 2);
  ASSERT_TRUE(world.cancel({.id = second}));
  EXPECT_EQ(world.cluster().live_jobs(), 1);
}

// In racks of 32.
std::string many_nodes(int count, const std::string& hardware) {
  std::string text = "topology: [rack]\nnodes:\n";
  for (int rack = 0; rack < count / 32; ++rack)
    text += fmt::format("- {{names: 'r{0}n[1-32]', memory: 512G, {1}, labels: {{rack: r{0}}}}}\n", rack,
                        hardware);
  return text;
}

TEST(LargeCluster, ASmallGangOfWholeNodesTakesTheSnuggestRack) {
  const Play play(many_nodes(1056, "cpus: 64, gpus: 'h100:8'") + R"(jobs:
- {name: most, gpus: 232, on_nodes: 'r7n[1-32]', runtime: 1h}
- {name: three, gpus: 24, submit: 1s, runtime: 1h}
- {name: four, gpus: 32, submit: 2s, runtime: 1h})");
  for (const api::Task& task : play.job("three").attempts.at(0).tasks)
    EXPECT_THAT(task.node, StartsWith("r7n"));
  EXPECT_EQ(play.job("four").attempts.at(0).extent.at(0).domains, 1);
}

TEST(LargeCluster, GangsThatNeedLittleOfEachNodeAreStillPacked) {
  const Play play(many_nodes(1056, "cpus: 64") + "jobs:\n" +
                  many(2, "small", "nodes: 2, cpus: 1, runtime: 1h"));
  EXPECT_EQ(play.node("small1"), play.node("small2"));
}

TEST(LargeCluster, AClaimThatHasFailedRestsAndIsThenTriedAgainUnasked) {
  const std::string queues =
      "reservation_depth: 1\nqueues: [{name: ours, priority_preemption: true}, {name: theirs}]\njobs:\n";
  const Play play(many_nodes(288, "cpus: 64, gpus: 'h100:8'") + queues +
                  many(2100, "rest", "queue: theirs, gpus: 1, exclude_nodes: [r0n1, r0n2], runtime: 9h") + R"(
- {name: theirs, queue: theirs, gpus: 4, on_nodes: r0n1, runtime: 10m}
- {name: low, queue: ours, gpus: 4, on_nodes: r0n1, runtime: 9h}
- {name: stays, queue: theirs, gpus: 8, on_nodes: r0n2, runtime: 9h}
- {name: has-the-reservation, queue: ours, gpus: 8, on_nodes: r0n2, priority: 2, submit: 1s, runtime: 1m}
- {name: high, queue: ours, gpus: 8, on_nodes: r0n1, priority: 1, submit: 1m, runtime: 1m})");
  EXPECT_THAT(play.evicted(), ElementsAre("low"));
  EXPECT_THAT(play.start("high"), AllOf(Gt(10min + 30s), Le(10min + 4min + 30s)));
}

TEST(Forecast, WithoutACopyItStillGivesAReservationsStartAndAdvice) {
  World world(gpu_nodes(1));
  world.submit("gpus: 6, time: 1h");
  const JobId job = world.submit("gpus: 4, time: 10m");
  api::Job view = api::view_of(world.job(job), std::nullopt);
  sim::Forecaster(world.cluster(), world.now()).complete(view);
  EXPECT_EQ(view.estimated_start, world.now() + 1h + 30s);
  ASSERT_FALSE(view.advice.empty());
  EXPECT_EQ(view.advice.front().change.gpus, kOneGpu * 2);
}

}  // namespace
}  // namespace muster::testing
