#include <gmock/gmock.h>

#include "world.h"

namespace muster::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

const std::string kMixed = R"(
nodes:
- {names: 'h[1-2]', cpus: 64, memory: 512G, gpus: 'h100:8'}
- {names: a1, cpus: 32, memory: 256G, gpus: 'a100:4'}
- {names: c1, cpus: 16, memory: 64G}
)";

TEST(Placement, SplitsGpusEvenlyOverTheFewestNodes) {
  for (const auto& [gpus, nodes] : {std::pair(1, 1), {8, 1}, {16, 2}, {12, 2}, {9, 3}, {20, 4}}) {
    SCOPED_TRACE(gpus);
    World world(gpu_nodes(4));
    const JobId job = world.submit("gpus: " + std::to_string(gpus));
    ASSERT_EQ(std::ssize(world.nodes_of(job)), nodes);
    for (const Task& task : world.job(job).attempts[0].tasks) EXPECT_EQ(task.gpus.size(), Gpus{gpus / nodes});
  }
}

TEST(Placement, GivesTheShareOfTheNodeThatGoesWithTheGpus) {
  World world(gpu_nodes(1));
  const auto given = [&](const std::string& job) {
    return world.job(world.submit(job)).attempts[0].tasks[0].resources();
  };
  EXPECT_EQ(given("gpus: 2"), (Resources{Gpus{2}, kOneCpu * 16, kGibibyte * 128}));
  EXPECT_EQ(given(""), (Resources{Gpus{0}, kOneCpu, kGibibyte * 8}));
  EXPECT_EQ(given("gpus: 1, cpus: 0.5, memory: 1G"), (Resources{Gpus{1}, MilliCpus{500}, kGibibyte}));
}

TEST(Placement, FillsTheFullestNodeThatFits) {
  World world(gpu_nodes(3));
  world.submit("gpus: 5");
  world.submit("gpus: 6");
  EXPECT_THAT(world.nodes_of(world.submit("gpus: 2")), ElementsAre("n2"));
  EXPECT_THAT(world.nodes_of(world.submit("gpus: 2")), ElementsAre("n1"));
  EXPECT_THAT(world.nodes_of(world.submit("gpus: 8")), ElementsAre("n3"));
}

TEST(Placement, KeepsWorkWithoutGpusOffGpuNodesWhileItCan) {
  World world(kMixed);
  EXPECT_THAT(world.nodes_of(world.submit("cpus: 16")), ElementsAre("c1"));
  EXPECT_EQ(world.state(world.submit("cpus: 16")), JobState::kRunning);
}

TEST(Placement, HonoursTheGpuModel) {
  World world(kMixed);
  EXPECT_THAT(world.nodes_of(world.submit("gpus: 1, gpu_type: [H100]")), ElementsAre("h1"));
  EXPECT_THAT(world.nodes_of(world.submit("gpus: 1, gpu_type: [b200, a100]")), ElementsAre("a1"));
}

TEST(Placement, RanksFollowTheOrderOfTheGroups) {
  World world(kMixed);
  const JobId job = world.submit("groups: [{name: launcher, cpus: 2}, {name: workers, gpus: 16}]");
  EXPECT_THAT(world.nodes_of(job), ElementsAre("c1", "h1", "h2"));
}

TEST(Placement, GivesEachJobOnANodeItsOwnPort) {
  World world(gpu_nodes(1) + "ports: 30000-30007\n");
  std::set<int> ports;
  for (int count = 0; count < 8; ++count)
    ports.insert(world.job(world.submit("gpus: 1")).attempts[0].master_port);
  EXPECT_THAT(ports, ElementsAre(30000, 30001, 30002, 30003, 30004, 30005, 30006, 30007));
}

TEST(Placement, TakesTheMasterAddressFromTheSitesInterface) {
  World plain(gpu_nodes(2));
  EXPECT_EQ(plain.job(plain.submit("gpus: 16")).attempts[0].master_address, "n1.test");
  World fabric(gpu_nodes(2) + "interface: ib0\n");
  EXPECT_EQ(fabric.job(fabric.submit("gpus: 16")).attempts[0].master_address, "n1.fabric");
}

TEST(Admission, RefusesWhatCanNeverFitAndSaysWhatThereIs) {
  for (const char* job :
       {"gpus: 32", "gpus: 9, nodes: 1", "cpus: 65", "memory: 1T", "gpus: 1, gpu_type: b200", "nodes: 5"}) {
    SCOPED_TRACE(job);
    World world(kMixed);
    const Result<JobId> refused = world.try_submit(job);
    ASSERT_FALSE(refused);
    EXPECT_EQ(refused.error().code, ErrorCode::kNeverFits);
    EXPECT_THAT(refused.error().message, HasSubstr("2 nodes (8 h100 GPUs, 64 CPUs, 512G)"));
    EXPECT_EQ(world.submit(""), JobId{1});
  }
}

TEST(Admission, CountsNodesThatAreDown) {
  World world(gpu_nodes(2));
  world.disconnect("n1");
  world.pass(35min);
  const JobId job = world.submit("gpus: 16");
  EXPECT_EQ(world.reason(job).code, ReasonCode::kUnavailable);
  EXPECT_THAT(world.reason(job).text, HasSubstr("n1 has been down for 35m"));
  EXPECT_EQ(world.state(world.submit("gpus: 1")), JobState::kRunning) << "it must not block the line";
}

TEST(Order, ALargeJobIsNotOvertakenOnTheNodesThatItNeeds) {
  World world(gpu_nodes(2));
  const JobId first = world.submit("gpus: 1");
  const JobId large = world.submit("gpus: 16");
  const JobId small = world.submit("gpus: 1");
  EXPECT_EQ(world.reason(large).code, ReasonCode::kResources);
  EXPECT_EQ(world.reason(small).code, ReasonCode::kPriority);
  EXPECT_THAT(world.reason(small).text, HasSubstr("job 2"));

  world.exit_all(first);
  EXPECT_EQ(world.state(large), JobState::kRunning);
  EXPECT_EQ(world.state(small), JobState::kPending);
}

TEST(Order, AWaitingJobDelaysNothingOnNodesThatItCannotUse) {
  World world(kMixed);
  world.submit("gpus: 16");
  world.submit("gpus: 8");
  EXPECT_THAT(world.nodes_of(world.submit("gpus: 4")), ElementsAre("a1"));
}

TEST(Order, CancellingTheJobInFrontLetsTheNextStart) {
  World world(gpu_nodes(1));
  world.submit("gpus: 1");
  const JobId large = world.submit("gpus: 8");
  const JobId small = world.submit("gpus: 1");
  ASSERT_TRUE(world.cancel({large}));
  EXPECT_EQ(world.state(small), JobState::kRunning);
}

}  // namespace
}  // namespace muster::testing
