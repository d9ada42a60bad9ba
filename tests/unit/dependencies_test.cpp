#include <fmt/core.h>
#include <gmock/gmock.h>

#include "world.h"

namespace muster::testing {
namespace {

using enum JobState;

TEST(Dependency, EachKindIsMetByItsOwnEnding) {
  struct Case {
    const char* kind;
    int exit_code;
    JobState then;
  };
  const std::vector<Case> cases = {{"completed", 0, kRunning}, {"completed", 1, kCancelled},
                                   {"failed", 0, kCancelled},  {"failed", 1, kRunning},
                                   {"ended", 0, kRunning},     {"ended", 1, kRunning}};
  for (const auto& each : cases) {
    SCOPED_TRACE(fmt::format("{} after exit {}", each.kind, each.exit_code));
    World world(gpu_nodes(1));
    const JobId first = world.submit("gpus: 1");
    const JobId second = world.submit(fmt::format("depends: ['{}:1']", each.kind));
    EXPECT_EQ(world.reason(second).code, ReasonCode::kDependency);
    world.exit_all(first, each.exit_code);
    EXPECT_EQ(world.state(second), each.then);
  }
}

TEST(Dependency, ADelayAfterAStartOutlivesARestart) {
  World world(gpu_nodes(1));
  const JobId first = world.submit("hold: true");
  const JobId second = world.submit("depends: ['started:1+10m']");
  world.pass(1h);
  ASSERT_TRUE(world.release({first}));
  EXPECT_EQ(world.reason(second).code, ReasonCode::kDeferred);
  world.restart_server();
  world.connect("n1");
  world.pass(10min - 1ms);
  EXPECT_EQ(world.state(second), kPending);
  world.pass(1ms);
  EXPECT_EQ(world.state(second), kRunning);
}

TEST(Dependency, AlternativesFailOnlyWhenAllHave) {
  World world(gpu_nodes(1));
  const JobId a = world.submit("gpus: 1");
  const JobId b = world.submit("gpus: 1");
  const JobId lucky = world.submit("after: [1, 2], depends_on_any: true");
  const JobId unlucky = world.submit("depends: ['completed:1', 'failed:2'], depends_on_any: true");
  world.exit_all(a, 1);
  EXPECT_EQ(std::pair(world.state(lucky), world.state(unlucky)), std::pair(kPending, kPending));
  world.exit_all(b, 0);
  EXPECT_EQ(std::pair(world.state(lucky), world.state(unlucky)), std::pair(kRunning, kCancelled));
}

TEST(Dependency, AJobThatIsKeptStartsOnceItsDependenciesAreChanged) {
  World world(gpu_nodes(1));
  const JobId first = world.submit("gpus: 1");
  const JobId kept = world.submit("after: [1], keep_if_unmet: true");
  world.exit_all(first, 1);
  EXPECT_EQ(world.reason(kept).detail, ReasonDetail::kNeverMet);
  ASSERT_TRUE(world.update({kept}, {.depends = std::vector<Dependency>()}));
  EXPECT_EQ(world.state(kept), kRunning);
}

TEST(Dependency, NamesakesRunOneAtATimeThoughOneInTheMiddleIsCancelled) {
  World world(gpu_nodes(1));
  const char* job = "name: chain, depends: [namesakes]";
  const JobId first = world.submit(job);
  const JobId middle = world.submit(job);
  const JobId last = world.submit(job);
  EXPECT_EQ(world.state(world.submit(job, "grace")), kRunning);
  ASSERT_TRUE(world.cancel({middle}));
  EXPECT_EQ(world.state(last), kPending);
  world.exit_all(first, 1);
  EXPECT_EQ(world.state(last), kRunning);
}

TEST(Dependency, ElementsWaitForTheirOwnPartners) {
  World world(gpu_nodes(1));
  const JobId first = world.submit("array: 0-1");
  const JobId second = world.submit("array: 0-1, depends: ['same_index:1']");
  const auto element = [&](JobId array, int position) { return element_id(world.job(array), position); };
  world.exit_all(element(first, 1));
  EXPECT_EQ(world.state(element(second, 0)), kPending);
  EXPECT_EQ(world.state(element(second, 1)), kRunning);
  world.exit_all(element(first, 0), 1);
  EXPECT_EQ(world.state(element(second, 0)), kCancelled);
}

TEST(WithinFor, AGangTakesLooseNodesOnceItHasWaitedLongEnough) {
  World world(R"(
topology: [rack]
nodes:
- {names: "a[1-2]", cpus: 8, memory: 8G, gpus: "h100:8", labels: {rack: a}}
- {names: "b[1-2]", cpus: 8, memory: 8G, gpus: "h100:8", labels: {rack: b}})");
  world.submit("gpus: 16, on_nodes: 'a1,b1'");
  const JobId gang = world.submit("gpus: 16, within: rack, within_for: 5m");
  EXPECT_EQ(world.reason(gang).code, ReasonCode::kTopology);
  world.pass(5min);
  EXPECT_EQ(world.state(gang), kRunning);
}

}  // namespace
}  // namespace muster::testing
