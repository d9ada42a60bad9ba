#include <gmock/gmock.h>

#include "play.h"
#include "world.h"

namespace muster::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

std::vector<std::size_t> sizes(const api::Job& job) {
  std::vector<std::size_t> all(job.attempts.size());
  std::ranges::transform(job.attempts, all.begin(),
                         [](const api::Attempt& attempt) { return attempt.tasks.size(); });
  return all;
}

const std::string kElastic = "gpus: 32, nodes: 4, checkpoint: 10m, grace: 0s, ";
const std::string kLender = "queues: [{name: guest}, {name: owner, guarantee: {gpus: 32}}]\njobs:\n";

TEST(Elastic, StartsSmallAndGrowsOnlyAfterItsCoolDown) {
  const Play play(gpu_nodes(4) + "jobs:\n- {name: r, gpus: 16, runtime: 1m}\n- {name: e, " + kElastic +
                  "min_nodes: 1, resize_cooldown: 20m, runtime: 60m}");
  EXPECT_THAT(sizes(play.job("e")), ElementsAre(2, 4));
  EXPECT_EQ(play.job("e").attempts[0].outcome, Outcome::kResized);
  EXPECT_EQ(play.end("e"), 70min);
}

TEST(Elastic, ChangesOnlyByItsStep) {
  const Play play(gpu_nodes(6) +
                  "jobs:\n- {name: a, gpus: 8, runtime: 10m}\n- {name: b, gpus: 16, runtime: 20m}\n"
                  "- {name: e, gpus: 48, nodes: 6, min_nodes: 2, node_step: 2, checkpoint: 1m, runtime: 2h}");
  EXPECT_THAT(sizes(play.job("e")), ElementsAre(2, 4, 6));
}

TEST(Elastic, DoesNotGrowWithoutCheckpointsBeyondALimitOrIntoRoomThatIsHeld) {
  const std::string blocker = "jobs:\n- {name: r, gpus: 16, runtime: 10m, time: 10m}\n";
  const std::string elastic = "- {name: e, " + kElastic + "min_nodes: 2, runtime: 1h}\n";
  EXPECT_THAT(
      sizes(Play(gpu_nodes(4) + blocker + "- {name: e, gpus: 32, nodes: 4, min_nodes: 2, runtime: 1h}")
                .job("e")),
      ElementsAre(2));
  EXPECT_THAT(
      sizes(Play(gpu_nodes(5) + "queues: [{name: q, limit: {gpus: 24}}]\n" + "jobs:\n" + elastic).job("e")),
      ElementsAre(3));
  const Play held(gpu_nodes(4) + blocker + elastic + "- {name: big, gpus: 32, submit: 1m, runtime: 1h}");
  EXPECT_THAT(sizes(held.job("e")), ElementsAre(2));
  EXPECT_EQ(held.start("big"), 2h);
}

TEST(Elastic, ShrinksBeforeAnyoneIsKilledEvenOfALowerPriority) {
  const Play play(
      gpu_nodes(5) + kLender + "- {name: low, gpus: 8, priority: -5, runtime: 5h}\n- {name: e, " + kElastic +
      "min_nodes: 2, runtime: 5h}\n- {name: o, queue: owner, gpus: 16, submit: 25m, runtime: 10m}");
  EXPECT_EQ(play.start("o"), 25min);
  EXPECT_EQ(play.job("low").attempts.size(), 1);
  EXPECT_THAT(sizes(play.job("e")), ElementsAre(4, 2, 4));
}

TEST(Elastic, TwoShrinkRatherThanOneBeingKilled) {
  const std::string each = ", " + kElastic + "min_nodes: 2, runtime: 5h}\n";
  const Play play(gpu_nodes(8) + kLender + "- {name: a" + each + "- {name: b" + each +
                  "- {name: o, queue: owner, gpus: 32, submit: 20m, runtime: 10m}");
  EXPECT_EQ(play.start("o"), 20min);
  EXPECT_THAT(sizes(play.job("a")), ElementsAre(4, 2, 4));
  EXPECT_THAT(sizes(play.job("b")), ElementsAre(4, 2, 4));
}

TEST(Elastic, IsPreemptedIfTooLittleWouldBeLeft) {
  const Play play(
      gpu_nodes(4) + kLender + "- {name: e, " + kElastic +
      "min_nodes: 3, runtime: 1h}\n- {name: o, queue: owner, gpus: 16, submit: 20m, runtime: 10m}");
  EXPECT_EQ(play.job("e").attempts[0].outcome, Outcome::kPreempted);
  EXPECT_EQ(play.end("e"), 70min);
}

TEST(Elastic, GivesUpOnlyItsPartWhenSharesAreEvenedOut) {
  const Play play(gpu_nodes(4) + "rebalance: true\nqueues: [{name: a}, {name: b}]\njobs:\n- {name: e, " +
                  kElastic +
                  "min_nodes: 1, runtime: 5h}\n- {name: o, queue: b, gpus: 16, submit: 20m, runtime: 10m}");
  EXPECT_EQ(play.start("o"), 20min);
  EXPECT_THAT(sizes(play.job("e")), ElementsAre(4, 2, 4));
}

TEST(Elastic, GoesOnWithoutAFailedNodeAheadOfThoseThatWait) {
  const Play play(gpu_nodes(4) + "jobs:\n- {name: e, " + kElastic +
                  "min_nodes: 2, runtime: 60m}\n- {name: w, gpus: 8, submit: 1m, runtime: 5h}\n"
                  "events: [{at: 35m, node: n2, action: fail}]");
  EXPECT_THAT(sizes(play.job("e")), ElementsAre(4, 3));
  EXPECT_EQ(play.end("e"), 75min);  // Half of its work was saved.
}

TEST(Elastic, IsRefusedIfItsSizesMakeNoSense) {
  World world(gpu_nodes(2));
  for (const auto& [job, complaint] : {std::pair("nodes: 2, min_nodes: 3", "from 1 to nodes"),
                                       {"gpus: 16, min_nodes: 3", "which is 2"},
                                       {"nodes: 4, min_nodes: 1, node_step: 2", "don't lead"},
                                       {"nodes: 2, node_step: 2", "for an elastic job"},
                                       {"nodes: 4, min_nodes: 3", "never run"},
                                       {"nodes: 2, min_nodes: 1, array: 0-3", "single job"}})
    EXPECT_THAT(world.try_submit(job).error().message, HasSubstr(complaint));
  EXPECT_EQ(world.nodes_of(world.submit("gpus: 64, nodes: 8, min_nodes: 1")).size(), 2);
}

}  // namespace
}  // namespace muster::testing
