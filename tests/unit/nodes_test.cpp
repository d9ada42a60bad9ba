#include <gmock/gmock.h>

#include "world.h"

namespace muster::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

TEST(Drain, LetsRunningWorkFinishAndOutlastsARestart) {
  World world(gpu_nodes(1));
  const JobId running = world.submit("gpus: 1");
  EXPECT_EQ(world.drain("n1", "ada").error().code, ErrorCode::kForbidden);
  ASSERT_TRUE(world.drain("n1"));
  world.restart_server();
  world.connect("n1");
  const JobId waiting = world.submit("gpus: 1");
  EXPECT_EQ(world.state(running), JobState::kRunning);
  EXPECT_THAT(world.reason(waiting).text, HasSubstr("n1 has been drained"));
  ASSERT_TRUE(world.resume("n1"));
  EXPECT_EQ(world.state(waiting), JobState::kRunning);
}

TEST(Silence, WithinTheGraceCostsNothing) {
  World world(gpu_nodes(2));
  const JobId job = world.submit("gpus: 8");
  world.disconnect("n1");
  world.pass(4min);
  world.connect("n1");
  world.pass(1h);
  EXPECT_EQ(world.job(job).attempts.size(), 1);
  EXPECT_TRUE(world.stops().empty());
}

TEST(Silence, BeyondTheGraceRequeuesAtNoCostAndKillsTheOldAttemptFirst) {
  World world(gpu_nodes(2));
  const JobId job = world.submit("gpus: 8");
  world.disconnect("n1");
  world.pass(5min);
  EXPECT_EQ(world.job(job).attempts[0].outcome, Outcome::kNodeFailed);
  EXPECT_EQ(world.job(job).failures, 0);
  EXPECT_THAT(world.nodes_of(job), ElementsAre("n2"));

  const JobId next = world.submit("gpus: 8");
  world.connect("n1");
  EXPECT_EQ(world.stops().at({job, 1, 0}).signal, Signal::kKill);
  EXPECT_EQ(world.state(next), JobState::kPending);
  world.exit({job, 1, 0}, 137);
  EXPECT_EQ(world.state(next), JobState::kRunning);
  EXPECT_EQ(world.state(job), JobState::kRunning);
}

TEST(Silence, ExcusesTheRanksThatFailedBecauseOfIt) {
  World world(gpu_nodes(3));
  const JobId job = world.submit("gpus: 16");
  world.disconnect("n2");
  world.exit({job, 1, 0}, 1);
  world.pass(5min);
  EXPECT_EQ(world.job(job).attempts[0].outcome, Outcome::kNodeFailed);
  EXPECT_THAT(world.nodes_of(job), ElementsAre("n1", "n3"));
}

TEST(Reconnection, RepeatsAStopThatWasMissed) {
  World world(gpu_nodes(1));
  const JobId job = world.submit("");
  world.disconnect("n1");
  ASSERT_TRUE(world.cancel({job}));
  world.restart_server();
  EXPECT_TRUE(world.stops().empty());
  world.connect("n1");
  EXPECT_EQ(world.stops().size(), 1);
}

TEST(Reconnection, AfterARebootRunsTheJobAgain) {
  World world(gpu_nodes(1));
  const JobId job = world.submit("");
  world.reboot("n1");
  EXPECT_EQ(world.job(job).attempts[0].tasks[0].end->message, "node n1 restarted");
  EXPECT_THAT(world.processes(), ElementsAre(TaskId{job, 2, 0}));
}

TEST(NodeFault, DrainsTheNodeAndMovesTheJob) {
  World world(gpu_nodes(2));
  const JobId job = world.submit("gpus: 1");
  world.exit({job, 1, 0}, 126, Ending::kNodeFault);
  EXPECT_TRUE(world.node("n1").node->drain);
  EXPECT_THAT(world.nodes_of(job), ElementsAre("n2"));
}

TEST(Removal, IsOnlyForANodeThatIsDownEmptyAndUnlisted) {
  World world(gpu_nodes(1));
  world.connect("extra");
  EXPECT_THAT(world.remove("extra").error().message, HasSubstr("is connected"));
  world.disconnect("extra");
  world.disconnect("n1");
  EXPECT_THAT(world.remove("n1").error().message, HasSubstr("listed in the configuration"));
  EXPECT_TRUE(world.remove("extra"));
  EXPECT_EQ(world.remove("extra").error().code, ErrorCode::kNotFound);
}

TEST(Reconfiguration, KeepsAQueueThatHoldsJobs) {
  World world(gpu_nodes(1) + "queues: [{name: a}, {name: b}]\n");
  const JobId job = world.submit("queue: b");
  const std::string without_b = gpu_nodes(1) + "queues: [{name: a}]\n";
  EXPECT_EQ(world.reconfigure(without_b).error().code, ErrorCode::kConflict);
  world.exit_all(job);
  EXPECT_TRUE(world.reconfigure(without_b));
  EXPECT_THAT(world.try_submit("queue: b").error().message, HasSubstr("no queue 'b'"));
}

TEST(Reconfiguration, StartsWhatFitsTheNewSize) {
  World world("nodes: [{names: n1, cpus: 1}]");
  world.submit("memory: 1G");
  const JobId second = world.submit("memory: 1G");
  EXPECT_EQ(world.state(second), JobState::kPending);
  ASSERT_TRUE(world.reconfigure("nodes: [{names: n1, cpus: 2}]"));
  EXPECT_EQ(world.state(second), JobState::kRunning);
}

}  // namespace
}  // namespace muster::testing
