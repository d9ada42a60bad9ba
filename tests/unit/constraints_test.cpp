#include <gmock/gmock.h>

#include "play.h"
#include "world.h"

namespace muster::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

const std::string kVaried = R"(
topology: [rack]
nodes:
- {names: a1, cpus: 64, memory: 512G, gpus: 'a100:8', gpu_memory: 40G, labels: {rack: r1}}
- {names: h1, cpus: 64, memory: 512G, gpus: 'h100:8', gpu_memory: 81559M, labels: {rack: r1}}
- {names: h2, cpus: 64, memory: 512G, gpus: 'h100:8', gpu_memory: 80G, labels: {rack: r2, disk: ssd}}
- {names: t1, cpus: 64, memory: 512G, gpus: 'l40:8', gpu_memory: 48G, labels: {rack: r2}, taints: [serving, old]}
)";

TEST(Constraints, ChooseTheNodes) {
  const std::vector<std::pair<const char*, std::vector<std::string>>> cases{
      {"gpus: 1", {"a1"}},
      {"gpus: 1, min_gpu_memory: 80G", {"h1"}},
      {"gpus: 1, require: {disk: ssd}", {"h2"}},
      {"gpus: 1, prefer: {disk: ssd}", {"h2"}},
      {"gpus: 1, prefer: {disk: tape}", {"a1"}},
      {"gpus: 1, prefer_gpu_type: [l40, h100]", {"h1"}},
      {"gpus: 1, tolerate: [serving]", {"a1"}},
      {"gpus: 1, tolerate: [old, serving]", {"t1"}},
      {"gpus: 1, on_nodes: 'h[1-2]', exclude_nodes: h1", {"h2"}},
      {"gpus: 16", {"h1", "h2"}},
      {"gpus: 16, mix_gpu_types: true", {"a1", "h1"}},
      {"groups: [{gpus: 8}, {gpus: 1, on_nodes: a1}]", {"h1", "a1"}}};
  for (const auto& [job, nodes] : cases) {
    World world(kVaried);
    EXPECT_EQ(world.nodes_of(world.submit(job)), nodes) << job;
  }
}

TEST(Constraints, TheGroupWithTheFewestNodesToChooseFromChoosesFirst) {
  World world(
      "nodes:\n- {names: a1, cpus: 8, memory: 8G, gpus: 'h100:1', gpu_memory: 80G, mig: true}\n- {names: b1, "
      "cpus: 8, memory: 8G, gpus: 'h100:1'}");
  EXPECT_THAT(world.nodes_of(world.submit("groups: [{gpus: 1}, {mig: 4g.40gb}]")), ElementsAre("b1", "a1"));
}

TEST(Constraints, APreferenceIsNotWaitedFor) {
  World world(kVaried);
  world.submit("gpus: 16");
  EXPECT_THAT(world.nodes_of(world.submit("gpus: 1, prefer_gpu_type: h100, prefer: {disk: ssd}")),
              ElementsAre("a1"));
}

TEST(Constraints, RefusalsSayWhatThereIs) {
  for (const auto& [job, says] : {std::pair("gpus: 24, nodes: 3", "--mix-gpu-types"),
                                  {"gpus: 1, gpu_type: l40", "--tolerate"},
                                  {"require: {disk: hdd}", "nodes have disk=ssd"},
                                  {"require: {colour: red}", "the labels disk and rack"},
                                  {"gpus: 1, min_gpu_memory: 100G", "8 a100 GPUs of 40G"},
                                  {"gpus: 1, prefer_gpu_type: h10", "did you mean 'h100'"},
                                  {"on_nodes: h9", "there is no node 'h9'"},
                                  {"nodes: 2, on_nodes: h1", "allow it more nodes"},
                                  {"near: 7", "no single job that waits or runs"}}) {
    World world(kVaried);
    const Result<JobId> refused = world.try_submit(job);
    ASSERT_FALSE(refused) << job;
    EXPECT_THAT(to_text(refused.error()), HasSubstr(says));
  }
}

TEST(Constraints, AGangWaitsForOneModelAndEvictsForOne) {
  const std::string jobs = R"(
jobs:
- {name: low, gpus: 8, on_nodes: h1, runtime: 1h}
- {name: gang, submit: 1m, gpus: 16, priority: 1, runtime: 1h})";
  EXPECT_EQ(Play(kVaried + jobs).start("gang"), 1h);
  EXPECT_THAT(Play(kVaried + "until: 2m" + jobs).reason("gang").text, HasSubstr("but only 1 of one model"));
  EXPECT_EQ(Play(kVaried + "queues: [{name: q, priority_preemption: true}]" + jobs).start("gang"), 90s);
}

TEST(Constraints, AJobThatNamesANodeHoldsBackNoOtherAndSaysIfItIsAway) {
  World world(kVaried);
  world.submit("gpus: 4, on_nodes: h1");
  const JobId named = world.submit("gpus: 8, on_nodes: h1");
  EXPECT_THAT(world.reason(named).text, HasSubstr("no node has more than 4 free"));
  EXPECT_THAT(world.nodes_of(world.submit("gpus: 1, gpu_type: h100")), ElementsAre("h2"));
  ASSERT_TRUE(world.drain("h1"));
  EXPECT_THAT(world.reason(named).text, HasSubstr("h1 has been drained"));
}

TEST(Constraints, AnExclusiveJobHasAllOfItsNodeAndIsChargedForIt) {
  World world(gpu_nodes(2));
  world.submit("cpus: 1");
  const JobId alone = world.submit("gpus: 1, exclusive: true");
  EXPECT_THAT(world.nodes_of(alone), ElementsAre("n2"));
  EXPECT_EQ(world.cluster().queues(world.now())[0].used.at("gpus").count, 8000);
  EXPECT_EQ(world.state(world.submit("cpus: 0.001, on_nodes: n2")), JobState::kPending);
}

TEST(Constraints, AnExclusiveJobTakesTheSmallestNodeThatWillDo) {
  World world(
      gpu_nodes(1) +
      "- {names: small, cpus: 64, memory: 1T, gpus: 'h100:2'}\n- {names: plain, cpus: 99, memory: 1T}");
  EXPECT_THAT(world.nodes_of(world.submit("exclusive: true")), ElementsAre("plain"));
  EXPECT_THAT(world.nodes_of(world.submit("gpus: 1, exclusive: true")), ElementsAre("small"));
}

TEST(Constraints, AnOddSplitAndAnUnknownModelAmongOthersAreWarnedOf) {
  World world(gpu_nodes(16));
  const auto warnings = [&](const char* job) {
    return world.cluster().warnings(world.job(world.submit(job)));
  };
  EXPECT_THAT(warnings("gpus: 11, hold: true"),
              ElementsAre(HasSubstr("only over 11 nodes, 1 on each; 12 would fit on 2")));
  EXPECT_THAT(warnings("gpus: 1, gpu_type: [h100, h1000]"), ElementsAre(HasSubstr("no node has 'h1000'")));
  for (const char* usual : {"gpus: 12", "gpus: 32", "gpus: 8, nodes: 4"})
    EXPECT_THAT(warnings(usual), ElementsAre());
}

TEST(Affinity, AJobFollowsAnotherAndIsCancelledIfThatEndsFirst) {
  World world(kVaried);
  const JobId leader = world.submit("gpus: 8, on_nodes: h1, cpus: 1, memory: 1G, hold: true");
  const JobId beside = world.submit("cpus: 1, near: 1");
  const JobId in_its_rack = world.submit("gpus: 8, near: 1, affinity_level: rack");
  const JobId too_large = world.submit("gpus: 1, near: 1");
  EXPECT_EQ(world.reason(beside).code, ReasonCode::kDependency);

  ASSERT_TRUE(world.release({leader}));
  EXPECT_THAT(world.nodes_of(beside), ElementsAre("h1"));
  EXPECT_THAT(world.nodes_of(in_its_rack), ElementsAre("a1"));
  EXPECT_THAT(world.reason(too_large).text, HasSubstr("near job 1; no such GPU is free"));

  world.restart_server();
  for (const std::string& node : world.node_names()) world.connect(node);
  world.exit_all(leader);
  EXPECT_EQ(world.state(beside), JobState::kRunning);
  EXPECT_THAT(world.job(too_large).why_ended(), HasSubstr("near job 1, which has ended"));
  world.reboot("h1");
  EXPECT_EQ(world.state(beside), JobState::kCancelled);
}

TEST(Affinity, NobodyEvictsOrWaitsOutTheJobThatItIsToBeNear) {
  World world(gpu_nodes(1) + "queues: [{name: q, priority_preemption: true}]");
  world.submit("gpus: 8, time: 1h");
  const JobId follower = world.submit("gpus: 1, priority: 1, near: 1");
  EXPECT_TRUE(world.stops().empty());
  EXPECT_EQ(world.cluster().reserved_start(follower), std::nullopt);
}

TEST(Affinity, IsOnlyToOnesOwnJobs) {
  World world(kVaried);
  world.submit("gpus: 1", "bob");
  EXPECT_EQ(world.try_submit("apart_from: 1").error().code, ErrorCode::kForbidden);
}

TEST(Affinity, AnArrayWhoseElementsHaveAllStartedOutlivesItsLeader) {
  World world(kVaried);
  const JobId leader = world.submit("cpus: 1");
  const JobId array = world.submit("cpus: 1, near: 1, array: 0-1");
  world.exit_all(leader);
  for (const TaskId& task : world.processes()) world.exit(task);
  EXPECT_EQ(world.state(array), JobState::kCompleted);
}

TEST(Affinity, JobsStayApartWhicheverStartsFirst) {
  World world(kVaried);
  const JobId first = world.submit("gpus: 1, hold: true");
  const JobId second = world.submit("gpus: 1, apart_from: 1, affinity_level: rack");
  ASSERT_TRUE(world.release({first}));
  EXPECT_THAT(world.nodes_of(second), ElementsAre("a1"));
  EXPECT_THAT(world.nodes_of(first), ElementsAre("h2"));

  const JobId third = world.submit("gpus: 1, on_nodes: h2, apart_from: 1");
  EXPECT_THAT(world.reason(third).text, HasSubstr("too few such nodes are apart from job 1"));
  world.exit_all(first);
  EXPECT_EQ(world.state(third), JobState::kRunning);
}

}  // namespace
}  // namespace muster::testing
