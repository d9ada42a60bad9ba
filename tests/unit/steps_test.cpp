#include <gmock/gmock.h>

#include <random>

#include "protocol/step_link.h"
#include "world.h"

namespace muster::testing {
namespace {

using control::Cluster;
using ::testing::ElementsAre;

control::Actor admin() { return {.admin = true}; }

Result<Step> start_step(World& world, JobId job, const StepRequest& request) {
  return world.act(
      [&](Cluster& cluster, Instant now) { return cluster.start_step({job}, admin(), request, now); });
}

std::vector<int> tasks_of(const Step& step) {
  std::vector<int> tasks(step.parts.size());
  std::ranges::transform(step.parts, tasks.begin(), &StepPart::tasks);
  return tasks;
}

TEST(Step, TasksAreDealtOutEvenlyToTheNodesThatHaveRoom) {
  World world(gpu_nodes(2));
  const JobId job = world.submit("nodes: 2, cpus: 4, gpus: 4, runs_on: first");
  const auto layout = [&](StepRequest request) {
    request.overlap = true;
    return tasks_of(start_step(world, job, request).value());
  };
  EXPECT_THAT(layout({}), ElementsAre(1, 1));
  EXPECT_THAT(layout({.tasks = 5}), ElementsAre(3, 2));
  EXPECT_THAT(layout({.tasks = 1}), ElementsAre(1));
  EXPECT_THAT(layout({.tasks = 3, .tasks_per_node = 3}), ElementsAre(3));
  EXPECT_THAT(layout({.tasks = 20, .overcommit = true}), ElementsAre(10, 10));
  for (const StepRequest& too_much : {StepRequest{.tasks = 9},
                                      {.nodes = 3},
                                      {.tasks = 5, .gpus_per_task = Gpus{1}},
                                      {.on_nodes = {{"n7"}}}})
    EXPECT_EQ(start_step(world, job, too_much).error().code, ErrorCode::kNeverFits);
}

TEST(Step, StepsSideBySideNeverShareAGpuAndOutliveARestart) {
  World world(gpu_nodes(1));
  const JobId job = world.submit("gpus: 2");
  const StepRequest one{.exact = true, .gpus = Gpus{1}};
  const Step first = start_step(world, job, one).value();
  EXPECT_FALSE(start_step(world, job, one)->parts[0].gpus.overlaps(first.parts[0].gpus));
  world.restart_server();
  world.connect("n1");
  EXPECT_EQ(start_step(world, job, one).error().code, ErrorCode::kConflict);
  ASSERT_TRUE(world.act([&](Cluster& cluster, Instant now) {
    return cluster.end_step({job}, admin(), {first.number}, {}, now);
  }));
  const Step third = start_step(world, job, one).value();
  EXPECT_EQ(std::pair(third.number, third.parts[0].gpus), std::pair(2, first.parts[0].gpus));
}

TEST(Step, GoesToTheNodeThatHasItsGpusFree) {
  World world(gpu_nodes(2));
  const JobId job = world.submit("gpus: 16");
  const StepRequest three{.tasks = 1, .nodes = 1, .exact = true, .gpus = Gpus{3}};
  for (const int rank : {0, 0, 1, 1}) EXPECT_EQ(start_step(world, job, three).value().parts[0].rank, rank);
}

TEST(Step, ARepeatedRequestGivesTheSameStep) {
  World world(gpu_nodes(1));
  const JobId job = world.submit("gpus: 1");
  EXPECT_EQ(start_step(world, job, {.key = "k"})->number, 0);
  EXPECT_EQ(start_step(world, job, {.key = "k"})->number, 0);
}

TEST(RunsOnFirst, TheOtherNodesAreLetGoWhenTheProgramEnds) {
  World world(gpu_nodes(2));
  const JobId job = world.submit("gpus: 16, runs_on: first");
  world.exit({job, 1, 0});
  EXPECT_EQ(world.stops().at({job, 1, 1}).grace, 0s);
  world.exit_all(job);
  EXPECT_EQ(world.state(job), JobState::kCompleted);
}

TEST(Suspension, TheTimeLimitStandsStill) {
  World world(gpu_nodes(1));
  const JobId job = world.submit("time: 1h");
  const auto set = [&](bool suspended) {
    return world.act(
        [&](Cluster& cluster, Instant now) { return cluster.set_suspended({job}, admin(), suspended, now); });
  };
  world.pass(20min);
  ASSERT_TRUE(set(true));
  world.pass(5h);
  ASSERT_TRUE(set(false));
  world.pass(40min - 1ms);
  EXPECT_TRUE(world.stops().empty());
  world.pass(1ms);
  EXPECT_EQ(world.stops().size(), 1);
}

TEST(Update, OnlyAnAdministratorLengthensAJobThatRuns) {
  World world(gpu_nodes(1));
  const JobId job = world.submit("time: 1h");
  EXPECT_EQ(world.update({job}, {.time = 2h}).error().code, ErrorCode::kForbidden);
  ASSERT_TRUE(world.update({job}, {.time = 2h}, "root"));
  world.pass(90min);
  EXPECT_TRUE(world.stops().empty());
  ASSERT_TRUE(world.update({job}, {.time = 80min}));
  EXPECT_EQ(world.stops().size(), 1);
}

TEST(Requeue, AJobThatAsksWhileItIsTimingOutRunsAgain) {
  World world(gpu_nodes(1));
  const JobId job = world.submit("time: 1h");
  const JobId once = world.submit("run_once: true");
  const auto requeue = [&](JobId id) {
    return world.act(
        [&](Cluster& cluster, Instant now) { return cluster.requeue({id}, admin(), false, now); });
  };
  EXPECT_FALSE(requeue(once));
  world.pass(1h);
  ASSERT_TRUE(requeue(job));
  world.exit_all(job, 1);
  EXPECT_EQ(world.job(job).attempts.at(0).outcome, Outcome::kRequeued);
  EXPECT_EQ(world.state(job), JobState::kRunning);
}

TEST(StepLink, EachMessageArrivesOnceAndInOrderWhereverConnectionsBreak) {
  std::mt19937 random(seeds(1));
  std::array<protocol::StepLink, 2> ends;
  std::array<int, 2> sent{};
  std::array<int, 2> received{};
  const auto carry = [&](std::size_t from, std::size_t most) {
    const std::string bytes = ends.at(from).outgoing().substr(0, most);
    ends.at(from).outgoing().erase(0, most);
    const std::vector<protocol::Message> arrived = ends.at(1 - from).receive(bytes).value();
    for (const protocol::Message& message : arrived)
      EXPECT_EQ(std::get<protocol::StepAbort>(message).status, received.at(from)++);
  };
  for (int turn = 0; turn < 5000; ++turn) {
    const std::size_t side = random() % 2;
    if (turn == 0 || random() % 20 == 0) std::ranges::for_each(ends, &protocol::StepLink::connected);
    if (random() % 3 == 0) ends.at(side).send(protocol::StepAbort{.status = sent.at(side)++});
    carry(side, random() % 100);
  }
  for (std::size_t turn = 0; turn < 6; ++turn) carry(turn % 2, SIZE_MAX);
  EXPECT_EQ(received, sent);
  EXPECT_EQ(ends[0].backlog() + ends[1].backlog(), 0);
}

}  // namespace
}  // namespace muster::testing
