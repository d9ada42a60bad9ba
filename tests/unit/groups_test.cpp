#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "world.h"

namespace muster::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

TaskId rank(JobId job, int number) { return {.job = job, .attempt = 1, .rank = number}; }

std::string two_groups(const std::string& first, const std::string& second) {
  return "groups: [{name: a, command: x, nodes: 2, gpus: 2, ends_job: " + first +
         "}, {name: b, command: x, nodes: 2, gpus: 2, ends_job: " + second + "}]";
}

TEST(Groups, OneThatAlwaysEndsTheJobDoesSoWhenItsLastTaskHasCompleted) {
  World world(gpu_nodes(4));
  const JobId job = world.submit(two_groups("on_failure", "always"));
  world.exit(rank(job, 2));
  EXPECT_TRUE(world.stops().empty());
  world.restart_server();
  for (const std::string& node : world.node_names()) world.connect(node);
  world.exit(rank(job, 3));
  EXPECT_EQ(world.stops().size(), 2);
  world.exit_all(job, 143);
  EXPECT_EQ(world.state(job), JobState::kCompleted);
  EXPECT_EQ(world.job(job).attempts[0].deciding_task().end->exit_code, 0);
}

TEST(Groups, AJobThatOneHasCompletedFailsIfAnotherCannotSendItsOutputs) {
  World world(gpu_nodes(4));
  const JobId job = world.submit(two_groups("on_failure", "always") + ", outputs: {model: /models}");
  for (const int number : {2, 3, 0}) world.exit(rank(job, number));
  world.act([&](control::Cluster& cluster, Instant now) {
    cluster.task_ended("n2", rank(job, 1), {.cause = Ending::kUnprepared, .message = "cannot copy"}, now);
    return true;
  });
  EXPECT_EQ(world.state(job), JobState::kFailed);
  EXPECT_THAT(world.job(job).why_ended(), HasSubstr("cannot copy"));
}

TEST(Groups, OneThatNeverEndsTheJobMayFailAndLoseNodes) {
  World world(gpu_nodes(4));
  const JobId job = world.submit(two_groups("on_failure", "never"));
  world.exit(rank(job, 2), 1);
  world.reboot(world.nodes_of(job)[3]);
  EXPECT_TRUE(world.stops().empty());
  world.exit(rank(job, 1), 7);
  world.exit_all(job);
  EXPECT_EQ(world.state(job), JobState::kFailed);
  EXPECT_EQ(world.job(job).attempts[0].failed_rank, 1);
}

TEST(Groups, AJobOfWhichEveryTaskHasFailedHasFailed) {
  World world(gpu_nodes(4));
  const JobId job = world.submit(two_groups("never", "never"));
  world.exit_all(job, 1);
  EXPECT_EQ(world.state(job), JobState::kFailed);
}

TEST(Groups, ShareANodeOnlyIfTheJobSaysSo) {
  World world(gpu_nodes(1));
  const std::string groups = "groups: [{command: x, gpus: 2}, {command: x, gpus: 6}]";
  EXPECT_EQ(world.try_submit(groups).error().code, ErrorCode::kNeverFits);
  const JobId job = world.submit(groups + ", share_nodes: true");
  EXPECT_THAT(world.nodes_of(job), ElementsAre("n1", "n1"));
  const std::vector<Task>& tasks = world.job(job).attempts[0].tasks;
  EXPECT_EQ((tasks[0].gpus + tasks[1].gpus).size(), Gpus{8});
  EXPECT_THAT(
      world.try_submit("share_nodes: true, groups: [{command: x, gpus: 0.5}, {command: x}]").error().message,
      HasSubstr("only whole GPUs"));
}

}  // namespace
}  // namespace muster::testing
