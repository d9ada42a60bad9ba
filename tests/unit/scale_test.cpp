#include <gmock/gmock.h>

#include "model/spec_pool.h"
#include "sim/forecast.h"
#include "world.h"

namespace muster::testing {
namespace {

using ::testing::ElementsAre;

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
  const JobId first = world.submit("{name: run-1, command: [train, '1'], hold: true}");
  const JobId second = world.submit("{name: run-2, command: [train, '2'], hold: true}");
  ASSERT_EQ(world.job(first).spec, world.job(second).spec);
  ASSERT_TRUE(world.update({.id = first}, {.time = 1h}));
  EXPECT_EQ(world.job(first).name(), "run-1");
  EXPECT_THAT(world.job(first).whole_group(0).command.words, ElementsAre("train", "1"));
  EXPECT_EQ(world.job(second).spec->time, std::nullopt);
  EXPECT_EQ(world.cluster().live_jobs(), 2);
  ASSERT_TRUE(world.cancel({.id = second}));
  EXPECT_EQ(world.cluster().live_jobs(), 1);
}

TEST(Forecast, WithoutACopyItStillGivesAReservationsStartAndAdvice) {
  World world(gpu_nodes(1));
  world.submit("{gpus: 6, time: 1h}");
  const JobId job = world.submit("{gpus: 4, time: 10m}");
  api::Job view = api::view_of(world.job(job), std::nullopt);
  sim::Forecaster(world.cluster(), world.now()).complete(view);
  EXPECT_EQ(view.estimated_start, world.now() + 1h + 30s);
  ASSERT_FALSE(view.advice.empty());
  EXPECT_EQ(view.advice.front().change.gpus, kOneGpu * 2);
}

}  // namespace
}  // namespace muster::testing
