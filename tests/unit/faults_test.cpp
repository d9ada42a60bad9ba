// What becomes of jobs when hardware fails, and whose fault it is.
#include <gmock/gmock.h>

#include "format/api_jobs.h"
#include "model/goodput.h"
#include "play.h"
#include "world.h"

namespace muster::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Pair;

NodeHealth with_gpu(int index, GpuGrade grade) {
  return {.gpus = {{.index = index, .grade = grade, .evidence = {{.text = "it is ill"}}}}};
}

api::Blame blame_of(const World& world, JobId id) {
  return api::view_of(world.job(id), {}).attempts.at(0).blame.value();
}

TEST(AilingGpu, GetsNoWorkAndAJobThatNeedsItWaitsWithThatReason) {
  World world(gpu_nodes(1));
  world.report("n1", with_gpu(0, GpuGrade::kDegrading));
  const JobId whole = world.submit("gpus: 8");
  const JobId rest = world.submit("gpus: 7");
  EXPECT_EQ(world.reason(whole).code, ReasonCode::kUnavailable);
  EXPECT_THAT(world.reason(whole).text, HasSubstr("n1 has been short of its degrading GPU 0"));
  const Task& task = world.job(rest).attempts.at(0).tasks[0];
  EXPECT_EQ(std::pair(task.gpus.first(), task.cpus), std::pair(1, kOneCpu * 56));

  world.exit_all(rest);
  world.restart_server();
  world.connect("n1");
  EXPECT_EQ(world.state(whole), JobState::kPending);
  world.report("n1", {});
  EXPECT_EQ(world.state(whole), JobState::kRunning);
}

TEST(AilingGpu, AGangNeedsOnlyOneSpareNodeToLeaveItAndKeepsThatRoom) {
  World world(gpu_nodes(4));
  const JobId gang = world.submit("gpus: 24, checkpoint: 10m");
  const JobId other = world.submit("gpus: 8");
  const JobId later = world.submit("gpus: 8");
  world.report("n2", with_gpu(5, GpuGrade::kDegrading));
  EXPECT_TRUE(world.stops().empty()) << "it has nowhere to go";

  world.exit_all(other);
  EXPECT_EQ(world.job(gang).attempts[0].displaced->text, "on n2, GPU 5 is degrading: it is ill");
  world.restart_server();
  for (const std::string& node : world.node_names()) world.connect(node);
  world.exit_all(gang);
  EXPECT_EQ(world.job(gang).attempts[0].outcome, Outcome::kMoved);
  EXPECT_EQ(world.state(later), JobState::kPending);
  EXPECT_THAT(world.nodes_of(gang), ElementsAre("n1", "n3", "n4"));
}

TEST(AilingGpu, OnlyAJobThatLosesNothingIsMoved) {
  for (const char* fields :
       {"", ", checkpoint: 1m, preemptible: false", ", checkpoint: 1m, run_once: true"}) {
    World world(gpu_nodes(2));
    world.submit(std::string("gpus: 1") + fields);
    world.report("n1", with_gpu(0, GpuGrade::kDegrading));
    EXPECT_TRUE(world.stops().empty()) << fields;
  }
}

TEST(FailedGpu, RequeuesItsJobAtNoCostAndSparesItsNeighbours) {
  World world(gpu_nodes(1));
  const JobId hit = world.submit("gpus: 1");
  const JobId neighbour = world.submit("gpus: 1");
  world.report("n1", with_gpu(0, GpuGrade::kFailed));
  world.exit_all(hit, 1);
  EXPECT_EQ(std::tuple(world.state(hit), world.job(hit).failures,
                       world.job(neighbour).attempts[0].stop.has_value()),
            std::tuple(JobState::kRunning, 0, false));
  const api::Blame blame = blame_of(world, hit);
  EXPECT_EQ(std::pair(blame.culprit, blame.gpu), std::pair(api::Culprit::kHardware, std::optional(0)));
}

TEST(FailedGpu, AProcessThatCanNotBeKilledHoldsItsNodeButNotItsJob) {
  World world(gpu_nodes(2));
  const JobId job = world.submit("gpus: 8");
  world.report("n1", with_gpu(3, GpuGrade::kFailed));
  world.pass(89s);
  EXPECT_THAT(world.nodes_of(job), ElementsAre("n1"));
  world.pass(1s);
  EXPECT_THAT(world.nodes_of(job), ElementsAre("n2"));
  EXPECT_EQ(world.node("n1").node->presence, Presence::kRecovering);
  world.exit({.job = job, .attempt = 1});
  EXPECT_EQ(world.node("n1").node->presence, Presence::kUp);
}

TEST(Blame, GoesToTheRankThatFailedFirstThoughItsNewsCameLast) {
  World world(gpu_nodes(3));
  const JobId job = world.submit("gpus: 24");
  world.disconnect("n3");
  world.exit({.job = job, .attempt = 1, .rank = 2}, 7);
  world.pass(10s);
  world.exit({.job = job, .attempt = 1, .rank = 0}, 1);
  world.exit({.job = job, .attempt = 1, .rank = 1});
  world.connect("n3");
  EXPECT_EQ(world.job(job).why_ended(), "rank 2 on n3: exited with code 7");
  EXPECT_EQ(blame_of(world, job).culprit, api::Culprit::kProgram);
}

TEST(Outage, WhenMostNodesGoAtOnceTheirJobsAreWaitedFor) {
  World world(gpu_nodes(4));
  const JobId first = world.submit("gpus: 8");
  const JobId second = world.submit("gpus: 8");
  for (const char* node : {"n1", "n2", "n3"}) world.disconnect(node);
  world.pass(30min);
  EXPECT_EQ(world.job(first).attempts.size(), 1);

  world.connect("n2");
  world.connect("n3");
  world.pass(4min);
  EXPECT_EQ(world.job(first).attempts.size(), 1) << "the last has its own grace from then";
  world.pass(1min);
  EXPECT_EQ(world.job(first).attempts[0].outcome, Outcome::kNodeFailed);
  EXPECT_EQ(world.job(second).attempts.size(), 1);
}

TEST(Outage, EndsAtItsOwnGraceOrOnAnAdministratorsWord) {
  World world(gpu_nodes(3));
  const JobId first = world.submit("gpus: 8");
  const JobId second = world.submit("gpus: 8");
  world.restart_server();
  world.connect("n3");
  world.pass(59min);
  EXPECT_FALSE(world.job(first).attempts[0].outcome);
  const auto declare = [&](const char* node) {
    return world.act([&](control::Cluster& cluster, Instant now) {
      return cluster.declare_lost(node, {.admin = true}, now);
    });
  };
  EXPECT_FALSE(declare("n3"));
  EXPECT_TRUE(declare("n1"));
  EXPECT_THAT(world.nodes_of(first), ElementsAre("n3"));
  world.pass(1min);
  EXPECT_EQ(world.state(second), JobState::kPending);
}

TEST(Outage, AServerThatHasJustStartedGivesAgentsTimeToNoticeThat) {
  World world(gpu_nodes(2) + "node_grace: 5s");
  const JobId job = world.submit("gpus: 8");
  world.restart_server();
  world.connect("n2");
  world.pass(59s);
  EXPECT_THAT(world.nodes_of(job), ElementsAre("n1"));
  world.pass(1s);
  EXPECT_THAT(world.nodes_of(job), ElementsAre("n2"));
}

TEST(Stall, RestartsAJobUntilThatHasBeenInVainThreeTimes) {
  World world(gpu_nodes(1));
  const JobId job = world.submit("gpus: 1, checkpoint: 1m, max_silence: 5m");
  const auto stall = [&] {
    const int attempt = static_cast<int>(world.job(job).attempts.size());
    world.act([&](control::Cluster& cluster, Instant now) {
      cluster.note_stall(job, attempt, Stall{.since = now - 5min, .stopped = true}, now);
      return true;
    });
    world.exit_all(job);
  };
  stall();
  ASSERT_TRUE(world.checkpointed(job));
  for (int times = 0; times < 3; ++times) stall();
  EXPECT_EQ(world.state(job), JobState::kRunning);
  stall();
  EXPECT_EQ(world.job(job).why_ended(), "stalled: it has written nothing for 5m");
}

TEST(Stall, AQueuesLimitBindsItsJobs) {
  World world(gpu_nodes(1) + "queues: [{name: lab, max_idle: 1h, queues: [{name: a}]}]");
  EXPECT_EQ(world.job(world.submit("gpus: 1, max_idle: 9h")).spec->max_idle, 1h);
  EXPECT_EQ(world.job(world.submit("gpus: 1, max_idle: 9m")).spec->max_idle, 9min);
  EXPECT_EQ(world.try_submit("on_stall: warn").error().code, ErrorCode::kForbidden);
}

TEST(Goodput, SaysWhatWasKeptAndToWhatTheRestWasLost) {
  const Play play(gpu_nodes(2) + R"(
jobs: [{name: a, gpus: 8, runtime: 100m, checkpoint: 10m}]
events:
- {at: 25m, node: n1, gpu: 2, action: fail}
- {at: 26m, node: n1, action: recover}
- {at: 40m, node: n2, gpu: 0, action: degrade})");
  const Goodput goodput = play.job("a").goodput.value();
  EXPECT_EQ(play.end("a"), 105min + 30s);
  EXPECT_EQ(goodput.kept, 8 * 6000);
  EXPECT_THAT(goodput.lost, ElementsAre(Pair("hardware", 8 * 300), Pair("move", 8 * 30)));
  EXPECT_TRUE(goodput.is_estimate);
}

TEST(Goodput, GoesByWhatAJobSaysAndCountsTheWaitForALostNode) {
  World world(gpu_nodes(2));
  const JobId job = world.submit("gpus: 2, checkpoint: 1m");
  world.pass(10min);
  ASSERT_TRUE(world.checkpointed(job));
  world.pass(3min);
  world.disconnect("n1");
  world.pass(5min);
  const Goodput goodput = goodput_of(world.job(job)).value();
  EXPECT_EQ(std::pair(goodput.kept, goodput.is_estimate), std::pair(std::int64_t{1200}, false));
  EXPECT_THAT(goodput.lost, ElementsAre(Pair("hardware", 2 * 480)));
}

TEST(Blame, AnErrorOfItsGpuExcusesAJobOnlyIfThatEndsBeforeItsLimit) {
  for (const auto& [after, state] : {std::pair(59min, JobState::kRunning), {60min, JobState::kTimeout}}) {
    World world(gpu_nodes(1));
    const JobId job = world.submit("gpus: 1, time: 1h");
    world.pass(after);
    world.exit({.job = job, .attempt = 1}, 1, Ending::kGpuFault);
    EXPECT_EQ(world.state(job), state);
  }
}

}  // namespace
}  // namespace muster::testing
