#include <fmt/core.h>
#include <gmock/gmock.h>

#include "play.h"
#include "world.h"

namespace muster::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::SizeIs;

const std::string kByPriority = "queues: [{name: q, priority_preemption: true}]\n";
const std::string kTwoTeams = "queues: [{name: a, guarantee: {gpus: 8}}, {name: b, guarantee: {gpus: 8}}]\n";

TEST(Preemption, NeedsConfiguration) {
  const std::string jobs = R"(
jobs:
- {name: low, gpus: 8, runtime: 2h}
- {name: high, submit: 1h, gpus: 8, priority: 1, runtime: 1h})";
  EXPECT_THAT(Play(gpu_nodes(1) + jobs).evicted(), IsEmpty());

  const Play play(gpu_nodes(1) + kByPriority + jobs);
  EXPECT_EQ(play.start("high"), 1h + 30s);
  EXPECT_EQ(play.job("low").attempts[0].displaced->text, "job 2 of user has priority 1, above its 0");
  EXPECT_EQ(play.end("low"), 4h + 30s) << "without checkpoints it starts over";
}

TEST(Preemption, ChoosesTheVictimsThatLoseLeast) {
  struct Case {
    const char* rule;
    const char* spared;
    const char* victim;
  };
  const std::vector<Case> cases{
      {"the lowest priority", "submit: 50m, priority: 1", "submit: 0s"},
      {"the least work", "submit: 0s", "submit: 50m"},
      {"the least unsaved work", "submit: 50m", "submit: 0s, checkpoint: 11m"},
      {"interactive jobs last", "submit: 50m, interactive: true", "submit: 0s, priority: 1"},
      {"never one that is not preemptible", "submit: 50m, preemptible: false", "submit: 0s, priority: 1"},
  };
  for (const auto& c : cases) {
    const Play play(gpu_nodes(1) + kByPriority + "jobs:\n" +
                    many(1, "spared", fmt::format("gpus: 4, runtime: 9h, {}", c.spared)) +
                    many(1, "victim", fmt::format("gpus: 4, runtime: 9h, {}", c.victim)) +
                    many(1, "high", "submit: 1h, gpus: 4, priority: 2, runtime: 1h"));
    EXPECT_THAT(play.evicted(), ElementsAre("victim1")) << c.rule;
  }
}

TEST(Preemption, TakesNoVictimThatCouldBeSpared) {
  const Play play(gpu_nodes(1) + kByPriority + "jobs:\n" + many(1, "wide", "gpus: 5, runtime: 9h") +
                  many(3, "small", "submit: 59m, gpus: 1, runtime: 9h") +
                  many(1, "high", "submit: 1h, gpus: 5, priority: 1, runtime: 1h"));
  EXPECT_THAT(play.evicted(), ElementsAre("wide1"));
}

TEST(Preemption, StopsNobodyUnlessTheWholeGangCanThenStart) {
  const Play play(gpu_nodes(2) + kByPriority + R"(
jobs:
- {name: low, gpus: 8, runtime: 5h}
- {name: fixed, gpus: 1, preemptible: false, runtime: 2h}
- {name: high, submit: 1h, gpus: 16, priority: 1, runtime: 1h})");
  EXPECT_EQ(play.job("low").attempts[0].end, Instant{2h + 30s});
  EXPECT_EQ(play.start("high"), 2h + 30s);
}

TEST(Preemption, KeepsTheRoomForTheClaimantWhileItsVictimsLeave) {
  const Play play(gpu_nodes(1) + kByPriority + R"(
jobs:
- {name: quick, gpus: 4, grace: 1s, runtime: 9h}
- {name: slow, gpus: 4, grace: 10m, runtime: 9h}
- {name: high, submit: 1h, gpus: 8, priority: 1, runtime: 1h}
- {name: sneak, submit: 61m, gpus: 1, checkpoint: 1m, runtime: 1h})");
  EXPECT_EQ(play.start("high"), 70min);
  EXPECT_THAT(play.evicted(), ElementsAre("quick", "slow"));
  EXPECT_GE(play.start("sneak"), play.end("high"));
}

TEST(Preemption, WaitsOutTheMinimumRunTime) {
  const Play play(gpu_nodes(1) + R"(
queues: [{name: q, priority_preemption: true, min_runtime: 20m, grace: 0s}]
jobs:
- {name: low, gpus: 8, runtime: 2h}
- {name: high, submit: 1m, gpus: 8, priority: 1, runtime: 1h})");
  EXPECT_EQ(play.start("high"), 20min);
}

TEST(Preemption, DoesNotEvictWhenWaitingIsAsQuick) {
  const Play play(gpu_nodes(2) + kByPriority + R"(
jobs:
- {name: low, gpus: 8, grace: 10m, runtime: 9h}
- {name: ending, gpus: 8, priority: 5, time: 1h, runtime: 1h}
- {name: high, submit: 55m, gpus: 8, priority: 1, runtime: 1h})");
  EXPECT_THAT(play.evicted(), IsEmpty());
  EXPECT_EQ(play.start("high"), 1h);
}

TEST(Preemption, MakesRoomUnderALimitThoughNodesAreFree) {
  const Play play(gpu_nodes(2) + R"(
queues: [{name: q, priority_preemption: true, limit: {gpus: 8}}]
jobs:
- {name: low, gpus: 8, runtime: 2h}
- {name: high, submit: 1h, gpus: 8, priority: 1, runtime: 1h})");
  EXPECT_EQ(play.start("high"), 1h + 30s);
}

TEST(Preemption, CancelsAnInteractiveJobAndSaysWhy) {
  const Play play(gpu_nodes(1) + kByPriority + R"(
jobs:
- {name: shell, gpus: 8, interactive: true, runtime: 2h}
- {name: high, submit: 1h, gpus: 8, priority: 1, runtime: 1h})");
  EXPECT_EQ(play.job("shell").state, JobState::kCancelled);
  EXPECT_THAT(play.job("shell").message, HasSubstr("preempted: job 2"));
}

TEST(Preemption, IsNotPassedOnToTheInteractiveJobThatWasSpared) {
  const Play play(gpu_nodes(2) + kByPriority + R"(
jobs:
- {name: shell, gpus: 8, interactive: true, runtime: 9h}
- {name: middle, gpus: 8, priority: 1, runtime: 9h}
- {name: high, submit: 1h, gpus: 8, priority: 5, runtime: 10m})");
  EXPECT_THAT(play.evicted(), ElementsAre("middle"));
}

TEST(Preemption, IsNotBlockedByAnotherQueuesWaitForSomeDay) {
  const Play play(gpu_nodes(1) + R"(
queues: [{name: q, priority_preemption: true, grace: 0s}, {name: other}]
jobs:
- {name: low, gpus: 8, runtime: 9h}
- {name: stranger, queue: other, submit: 1m, gpus: 8, runtime: 1h}
- {name: high, submit: 1h, gpus: 8, priority: 1, runtime: 1h})");
  EXPECT_EQ(play.start("high"), 1h);
  EXPECT_EQ(play.start("stranger"), 2h);
}

TEST(Preemption, CannotBePutOffByALongGrace) {
  World world(gpu_nodes(1) + "queues: [{name: usual}, {name: patient, max_grace: 2h}]");
  EXPECT_THAT(world.try_submit("grace: 2h").error().message, HasSubstr("allows at most 1h"));
  EXPECT_TRUE(world.try_submit("grace: 2h, queue: patient"));
}

TEST(Preemption, BelievesAJobThatSaysItHasSaved) {
  World world(gpu_nodes(1) + kByPriority);
  const JobId old = world.submit("gpus: 4");
  world.pass(1h);
  world.submit("gpus: 4");
  world.pass(10min);
  ASSERT_TRUE(world.checkpointed(old));
  world.submit("gpus: 4, priority: 1");
  ASSERT_THAT(world.stops(), SizeIs(1));
  EXPECT_EQ(world.stops().begin()->first.job, old);
}

TEST(Preemption, AClaimOutlivesTheServer) {
  World world(gpu_nodes(1) + kByPriority);
  const JobId one = world.submit("gpus: 4");
  const JobId other = world.submit("gpus: 4");
  const JobId high = world.submit("gpus: 8, priority: 1");
  world.exit_all(one);
  world.restart_server();
  world.connect("n1");
  EXPECT_EQ(world.state(one), JobState::kPending);
  EXPECT_THAT(world.reason(high).jobs, ElementsAre(other));
  world.exit_all(other);
  EXPECT_EQ(world.state(high), JobState::kRunning);
}

TEST(Reclaim, TakesBackWhatWasLentAndNoMore) {
  const Play play(gpu_nodes(2) + kTwoTeams + "until: 2h\njobs:\n" +
                  many(4, "a", "queue: a, gpus: 4, runtime: 9h") +
                  many(4, "b", "queue: b, submit: 1h, gpus: 4, runtime: 9h"));
  EXPECT_THAT(play.evicted(), SizeIs(2));
  EXPECT_EQ(play.gpus_of("a"), 8);
  EXPECT_EQ(play.start("b2"), 1h + 30s);
  EXPECT_EQ(play.start("b3"), Play::kNever);
}

TEST(Reclaim, PrefersNoTeamOfAnotherDepartmentThatIsWithinItsGuarantee) {
  const Play play(gpu_nodes(2) + R"(
queues:
- {name: ours, guarantee: {gpus: 8}, queues: [{name: a, guarantee: {gpus: 8}}, {name: b}]}
- {name: theirs, guarantee: {gpus: 8}, queues: [{name: c}]}
jobs:
- {name: sibling, queue: b, gpus: 8, runtime: 9h}
- {name: stranger, queue: c, submit: 59m, gpus: 8, runtime: 9h}
- {name: owner, queue: a, submit: 1h, gpus: 8, runtime: 1h})");
  EXPECT_THAT(play.evicted(), ElementsAre("sibling"));
}

TEST(Reclaim, AFillerThatHasComeWithinItsGuaranteeStays) {
  const Play play(gpu_nodes(1) + R"(
queues: [{name: a, guarantee: {gpus: 4}}, {name: b}]
jobs:
- {name: first, queue: a, gpus: 8, time: 2h, runtime: 2h}
- {name: within, queue: a, submit: 1m, gpus: 4, time: 30m, runtime: 30m}
- {name: filler, queue: a, submit: 2m, gpus: 4, time: 1h, runtime: 1h, checkpoint: 10m}
- {name: holder, queue: b, submit: 3m, gpus: 8, time: 2h, runtime: 2h})");
  EXPECT_THAT(play.evicted(), IsEmpty());
  EXPECT_EQ(play.start("holder"), play.end("filler"));
}

TEST(Reclaim, NoJobIsStartedOnlyToBeStoppedAtOnce) {
  const Play play(gpu_nodes(1) + R"(
queues: [{name: a, guarantee: {gpus: 4}}, {name: b, guarantee: {gpus: 4}}]
jobs:
- {name: first, queue: a, gpus: 8, preemptible: true, runtime: 1h}
- {name: a-beyond, queue: a, submit: 1m, gpus: 8, runtime: 1h}
- {name: a-within, queue: a, submit: 2m, gpus: 4, runtime: 1h}
- {name: b-beyond, queue: b, submit: 3m, gpus: 8, runtime: 1h})");
  EXPECT_THAT(play.evicted(), IsEmpty());
}

TEST(Reclaim, AJobThatCannotBePreemptedDoesNotBorrow) {
  const Play play(gpu_nodes(2) + kTwoTeams + "until: 1m\njobs:\n" +
                  many(3, "a", "queue: a, gpus: 4, preemptible: false, runtime: 9h"));
  EXPECT_EQ(play.gpus_of("a"), 8);
  EXPECT_THAT(play.reason("a3").text, HasSubstr("may not borrow"));
}

TEST(Rebalance, EvensOutTheSharesAndThenRests) {
  const std::string rest = "queues: [{name: a}, {name: b}]\nuntil: 2d\njobs:\n" +
                           many(8, "a", "queue: a, gpus: 1, runtime: 9d") +
                           many(8, "b", "queue: b, submit: 1h, gpus: 1, runtime: 9d");
  EXPECT_EQ(Play(gpu_nodes(1) + rest).gpus_of("b"), 0);
  const Play play(gpu_nodes(1) + "rebalance: true\n" + rest);
  EXPECT_EQ(play.gpus_of("b"), 4);
  EXPECT_THAT(play.evicted(), SizeIs(4));
}

TEST(Rebalance, TakesNoQueueBelowItsGuarantee) {
  const Play play(gpu_nodes(2) +
                  "rebalance: true\nqueues: [{name: a, guarantee: {gpus: 12}}, {name: b}]\njobs:\n" +
                  many(2, "a", "queue: a, gpus: 8, runtime: 9h") +
                  many(1, "b", "queue: b, submit: 1h, gpus: 8, runtime: 1h"));
  EXPECT_THAT(play.evicted(), IsEmpty());
}

TEST(TimeSharing, LetsAShortJobPassOnlyALongOneThatSaves) {
  for (const auto& [fields, start] : {std::pair<const char*, Duration>(", checkpoint: 1h", 5h), {"", 48h}}) {
    const Play play(gpu_nodes(1) +
                    "queues: [{name: q, order: shortest, time_sharing: true, grace: 0s}]\njobs:\n" +
                    many(1, "long", fmt::format("gpus: 8, time: 3d, runtime: 2d{}", fields)) +
                    many(1, "short", "submit: 5h, gpus: 8, time: 10m, runtime: 10m"));
    EXPECT_EQ(play.start("short1"), start);
    EXPECT_LE(play.end("long1"), 48h + 10min);
  }
}

TEST(Warnings, AreForJobsThatCouldLoseTheirWork) {
  const auto warnings = [](const std::string& queues, const std::string& job) {
    World world(gpu_nodes(2) + queues);
    return world.cluster().warnings(world.job(world.submit(job + ", hold: true")));
  };
  EXPECT_THAT(warnings(kTwoTeams, "gpus: 16"), ElementsAre(HasSubstr("if queue 'b' takes back")));
  EXPECT_THAT(warnings(kTwoTeams, "gpus: 16, checkpoint: 1h"), IsEmpty());
  EXPECT_THAT(warnings(kTwoTeams, "gpus: 8"), IsEmpty());
  EXPECT_THAT(warnings(kByPriority, "gpus: 1, preemptible: false"), IsEmpty());
  EXPECT_THAT(warnings("", "gpus: 1"), IsEmpty());
}

}  // namespace
}  // namespace muster::testing
