// Room that is held for a waiting job or by an administrator, and who may use it meanwhile.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "play.h"
#include "world.h"

namespace muster::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

const std::string kFifo = "queues: [{name: q, order: fifo, grace: 0s}]\n";

TEST(Backfill, NeverDelaysTheJobAhead) {
  for (const auto& [fields, start] : {std::pair<const char*, Duration>("gpus: 4, time: 60m", 0min),
                                      {"gpus: 4, time: 61m", 180min},
                                      {"gpus: 4, time: 60m, grace: 1s", 180min},
                                      {"gpus: 4", 180min},
                                      {"gpus: 5, time: 10m", 180min}}) {
    SCOPED_TRACE(fields);
    const Play play(gpu_nodes(1) + kFifo + R"(
jobs:
- {name: running, gpus: 4, time: 1h, runtime: 1h}
- {name: ahead, gpus: 8, time: 2h, runtime: 2h}
)" + many(1, "behind", std::string("runtime: 10m, ") + fields));
    EXPECT_EQ(play.start("ahead"), 1h);
    EXPECT_EQ(play.start("behind1"), start);
  }
}

TEST(Backfill, MayUseForEverWhatNoReservationNeeds) {
  const Play play(gpu_nodes(1) + kFifo + R"(
jobs:
- {name: running, gpus: 4, time: 1h, runtime: 1h}
- {name: ahead, gpus: 6, runtime: 2h}
- {name: spare, gpus: 2, runtime: 9h}
- {name: needed, gpus: 2, runtime: 9h})");
  EXPECT_THAT(play.order(), ElementsAre("running", "spare", "ahead", "needed"));
  EXPECT_EQ(play.start("ahead"), 1h);
}

TEST(Backfill, AJobForAllOfANodesGpusWaitsOnlyForThoseThatHaveSome) {
  const Play play(gpu_nodes(1) + kFifo + R"(
jobs:
- {name: on_gpus, gpus: 4, cpus: 1, memory: 1G, time: 1h, runtime: 1h}
- {name: on_cpus, cpus: 1, memory: 1G, time: 5h, runtime: 5h}
- {name: ahead, gpus: 8, cpus: 1, memory: 1G, time: 1h, runtime: 1h}
- {name: behind, gpus: 4, cpus: 1, memory: 1G, time: 2h, runtime: 2h})");
  EXPECT_EQ(play.start("ahead"), 1h);
  EXPECT_EQ(play.start("behind"), 2h);
}

TEST(Backfill, ProtectsAsManyJobsAsTheDepthSays) {
  const std::string jobs = R"(
jobs:
- {name: running, gpus: 6, time: 1h, runtime: 1h}
- {name: first, gpus: 6, time: 1h, runtime: 1h}
- {name: second, gpus: 8, time: 1h, runtime: 1h}
- {name: long, gpus: 2, time: 5h, runtime: 5h})";
  EXPECT_EQ(Play(gpu_nodes(1) + kFifo + "reservation_depth: 1" + jobs).start("second"), 5h);
  EXPECT_EQ(Play(gpu_nodes(1) + kFifo + "reservation_depth: 2" + jobs).start("second"), 2h);
}

TEST(Backfill, ALargeJobStartsThoughNoJobHasALimit) {
  // Each small job is of a user who has used nothing yet, and so would go first if the order alone counted.
  std::string jobs = many(2, "own", "user: big, gpus: 7, runtime: 1h") +
                     "- {name: large, user: big, submit: 1m, gpus: 16, runtime: 1h}\n";
  for (int number = 1; number < 100; ++number)
    jobs += fmt::format("- {{name: s{0}, user: u{0}, submit: {1}m, gpus: 1, runtime: 50m}}\n", number,
                        number * 5);
  const Play play(gpu_nodes(2) + "jobs:\n" + jobs);
  EXPECT_LT(play.start("large"), 2h);
  EXPECT_THAT(play.evicted(), ElementsAre());
}

TEST(Backfill, AReservationForSomeDayMovesToTheNodeThatDrainsFirst) {
  const Play play(gpu_nodes(2) + kFifo + R"(
jobs:
- {name: slow, gpus: 5, runtime: 9h}
- {name: quick, gpus: 7, runtime: 1h}
- {name: whole, gpus: 8, runtime: 1h})");
  EXPECT_EQ(play.start("whole"), 1h);
}

TEST(Filling, ACheckpointingJobUsesHeldRoomAndLosesNothing) {
  const Play play(gpu_nodes(1) + kFifo + R"(
jobs:
- {name: running, gpus: 4, runtime: 1h}
- {name: ahead, gpus: 8, runtime: 2h}
- {name: filler, gpus: 4, checkpoint: 7m, grace: 1m, runtime: 3h})");
  EXPECT_EQ(play.start("filler"), 0s);
  EXPECT_EQ(play.start("ahead"), 1h + 1min);
  EXPECT_EQ(play.job("filler").attempts[0].displaced->claim, Claim::kFilling);
  EXPECT_EQ(play.end("filler"), 5h + 1min);
}

TEST(Filling, IsNotForAJobThatCouldNotBeStoppedInTime) {
  for (const auto& [safe_for, start] : {std::pair<const char*, Duration>("2h", 0h), {"3h", 3h}}) {
    const Play play(gpu_nodes(1) +
                    fmt::format("queues: [{{name: q, order: fifo, grace: 0s, min_runtime: {}}}]", safe_for) +
                    R"(
jobs:
- {name: running, gpus: 4, time: 2h, runtime: 2h}
- {name: ahead, gpus: 8, runtime: 1h}
- {name: filler, gpus: 4, checkpoint: 7m, runtime: 9h})");
    EXPECT_EQ(play.start("ahead"), 2h);
    EXPECT_EQ(play.start("filler"), start);
  }
}

TEST(Backfill, GetsNothingFromNodesComingBackOneByOneAfterARestart) {
  World world(gpu_nodes(2) + kFifo);
  world.submit("gpus: 8, nodes: 2, time: 9h");
  const JobId gang = world.submit("gpus: 16");
  const JobId small = world.submit("gpus: 2");
  world.restart_server();
  world.connect("n1");
  world.pass(5s);
  EXPECT_EQ(world.reason(gang).code, ReasonCode::kUnavailable);
  EXPECT_EQ(world.state(small), JobState::kPending);
  world.pass(15s);
  EXPECT_EQ(world.state(small), JobState::kRunning) << "n2 is really gone, so the gang blocks nobody";
}

TEST(MaxWait, CancelsAJobThatHasNotStartedAndKeepsNothingForIt) {
  const Play play(gpu_nodes(1) + kFifo + R"(
jobs:
- {name: now, gpus: 4, max_wait: 0s, runtime: 1h}
- {name: never, gpus: 8, max_wait: 0s, runtime: 1h}
- {name: behind, gpus: 2, runtime: 1h}
- {name: tires, submit: 1m, gpus: 8, max_wait: 9m, runtime: 1h}
- {name: just-in-time, submit: 30m, gpus: 8, max_wait: 30m, runtime: 1h})");
  EXPECT_EQ(play.job("now").state, JobState::kCompleted);
  EXPECT_EQ(play.end("never"), 0s);
  EXPECT_EQ(play.start("behind"), 0s);
  EXPECT_EQ(play.job("tires").state, JobState::kCancelled);
  EXPECT_EQ(play.end("tires"), 10min);
  EXPECT_EQ(play.start("just-in-time"), 1h);
}

TEST(Bookings, JobsArePlannedAroundMaintenance) {
  const Play play(gpu_nodes(1) + kFifo + R"(
reservations: [{name: firmware, nodes: n1, start: 2h, duration: 1h, maintenance: true}]
jobs:
- {name: too-long, gpus: 2, time: 3h, runtime: 1h}
- {name: no-limit, gpus: 2, runtime: 1h}
- {name: in-time, gpus: 2, time: 2h, runtime: 2h}
- {name: saves, gpus: 2, checkpoint: 1h, grace: 5m, runtime: 3h})");
  EXPECT_EQ(play.start("too-long"), 3h);
  EXPECT_EQ(play.start("no-limit"), 3h);
  EXPECT_EQ(play.start("in-time"), 0s);
  EXPECT_EQ(play.job("saves").attempts.at(0).end, Instant{2h});
  EXPECT_EQ(play.end("saves"), 4h + 5min);
}

TEST(Bookings, GpusAreKeptForWhomTheyWereReserved) {
  const Play play(gpu_nodes(1) + R"(
queues: [{name: others}, {name: vision}]
reservations: [{name: deadline, gpus: 6, duration: 1d, queues: [vision]}]
until: 1h
jobs:
)" + many(4, "other", "gpus: 1, runtime: 9h") +
                  many(1, "own", "queue: vision, submit: 1m, gpus: 6, runtime: 9h"));
  EXPECT_EQ(play.gpus_of("others"), 2);
  EXPECT_EQ(play.start("own1"), 1min);
}

TEST(Bookings, GpusAreChosenAnewIfTheirNodeFails) {
  const Play play(gpu_nodes(3) + R"(
queues: [{name: others}, {name: vision}]
reservations: [{name: deadline, gpus: 8, start: 2h, duration: 4h, queues: [vision]}]
events: [{at: 1m, node: n1, action: fail}]
jobs:
)" + many(2, "other", "submit: 5m, gpus: 8, runtime: 9h") +
                  many(1, "own", "queue: vision, submit: 2h, gpus: 8, runtime: 1h"));
  EXPECT_EQ(play.start("own1"), 2h);
}

TEST(Bookings, OutliveTheServerAndCanBeDeleted) {
  World world(gpu_nodes(1));
  const BookingRequest request{.name = "talk", .duration = 2h, .nodes = {{"n1"}}, .users = {"zoe"}};
  ASSERT_TRUE(world.book(request, 1h));
  EXPECT_THAT(world.book(request).error().message, HasSubstr("already"));
  world.restart_server();
  world.connect("n1");

  const JobId job = world.submit("gpus: 1");
  EXPECT_EQ(
      world.reason(job).text,
      "it fits, but n1 is in the reservation 'talk', which begins in 1h, and this job has no time limit");
  EXPECT_EQ(world.state(world.submit("gpus: 1", "zoe")), JobState::kRunning);
  ASSERT_TRUE(world.unbook("talk"));
  EXPECT_EQ(world.state(job), JobState::kRunning);
}

}  // namespace
}  // namespace muster::testing
