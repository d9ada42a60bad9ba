// Reasons, estimates and advice, and changing a job that waits.
#include <gmock/gmock.h>

#include "play.h"
#include "sim/forecast.h"
#include "world.h"

namespace muster::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

const std::string kFifo = "queues: [{name: q, order: fifo, grace: 0s}, {name: other}]\n";

template <class T>
std::optional<std::pair<T, Duration>> advised(const api::Job& job, std::optional<T> JobChange::* field) {
  for (const Advice& advice : job.advice) {
    if (const std::optional<T>& value = advice.change.*field)
      return std::pair(*value, advice.start.time_since_epoch());
  }
  return std::nullopt;
}

TEST(Why, SaysWhenAnotherQueueMayGoBeforeAReservation) {
  const auto reason = [](const std::string& request) {
    return Play(gpu_nodes(3) + R"(queues:
- {name: a, guarantee: {gpus: 8}}
- {name: full, guarantee: {gpus: 8}}
- {name: b, guarantee: {gpus: 8}}
until: 10m
jobs:
- {name: one, queue: a, gpus: 4, time: 2h, runtime: 2h, on_nodes: n1, preemptible: false}
- {name: two, queue: a, gpus: 4, time: 2h, runtime: 2h, on_nodes: n2, preemptible: false}
- {name: three, queue: full, gpus: 8, time: 9h, runtime: 9h, on_nodes: n3}
- {name: waits, submit: 1m, time: 1h, runtime: 1h, )" +
                request + "}")
        .reason("waits")
        .text;
  };
  EXPECT_THAT(reason("queue: a, gpus: 8"), HasSubstr("reserved for it in 1h50m; queue 'b' may go first"));
  for (const char* request : {"queue: b, gpus: 8", "queue: a, cpus: 64"})
    EXPECT_THAT(reason(request), ::testing::EndsWith("reserved for it in 1h50m")) << request;
}

TEST(Why, NamesTheCauseTheJobsInTheWayAndTheStart) {
  const Play play(gpu_nodes(2) + kFifo + R"(
until: 10m
jobs:
- {name: full, gpus: 8, time: 2h, runtime: 2h}
- {name: half, gpus: 4, time: 3h, runtime: 3h}
- {name: gang, gpus: 16, time: 1h, runtime: 1h}
- {name: small, gpus: 2, time: 5h, runtime: 1h})");
  EXPECT_EQ(play.reason("gang").code, ReasonCode::kResources);
  EXPECT_EQ(play.reason("gang").text,
            "needs 2 nodes with 8 GPUs each; no node has more than 4 free; room is reserved for it in 2h50m");
  EXPECT_THAT(play.reason("gang").jobs, ::testing::UnorderedElementsAre(JobId{1}, JobId{2}));
  EXPECT_EQ(play.job("gang").estimated_start, Instant{3h});
  EXPECT_EQ(advised(play.job("gang"), &JobChange::gpus), std::pair(kOneGpu * 4, Duration{10min}));

  EXPECT_EQ(play.reason("small").code, ReasonCode::kPriority);
  EXPECT_THAT(play.reason("small").jobs, ElementsAre(JobId{3}));
  EXPECT_EQ(play.job("small").estimated_start, Instant{4h});
  EXPECT_EQ(advised(play.job("small"), &JobChange::time), std::pair(Duration{170min}, Duration{10min}));
}

TEST(Why, GivesNoEstimateBehindAJobWithoutALimit) {
  const Play play(gpu_nodes(1) + "until: 1m\njobs:\n" + many(2, "j", "gpus: 8, runtime: 1h"));
  EXPECT_EQ(play.job("j2").estimated_start, std::nullopt);
  EXPECT_TRUE(play.job("j2").advice.empty());
}

TEST(Why, AdvisesAnotherModelOrMoreNodes) {
  const Play play(R"(
nodes:
- {names: 'h[1-2]', cpus: 64, memory: 512G, gpus: 'h100:8'}
- {names: a1, cpus: 64, memory: 512G, gpus: 'a100:4'}
until: 1m
jobs:
)" + many(2, "j", "gpus: 5, gpu_type: h100, runtime: 1h") +
                  many(1, "four", "gpus: 4, gpu_type: h100, runtime: 1h"));
  EXPECT_THAT(advised(play.job("four1"), &JobChange::gpu_type).value().first, ElementsAre("h100", "a100"));
  EXPECT_EQ(advised(play.job("four1"), &JobChange::nodes).value().first, 2);
}

TEST(Why, AdvisesFewerCpusAndLessMemoryTogether) {
  const Play play(gpu_nodes(1) + "until: 1m\njobs:\n" + many(1, "cpu", "cpus: 2, runtime: 1h") +
                  many(1, "all", "gpus: 8, runtime: 1h"));
  EXPECT_EQ(advised(play.job("all1"), &JobChange::cpus).value().first, kOneCpu * 62);
  EXPECT_EQ(advised(play.job("all1"), &JobChange::memory).value().first, kGibibyte * 496);
}

TEST(Why, NamesWhatKeepsAJobFromRoomThatItCanSee) {
  for (const auto& [config, fields, cause] : {
           std::tuple("queues: [{name: q, priority_preemption: true, min_runtime: 1h}]",
                      "priority: 1, gpus: 16",
                      "job 1 has yet to have its minimum run time, and can be evicted in 50m"),
           {"node_sets: [{name: debug, nodes: n2, max_time: 30m}]", "gpus: 8",
            "n2 has room, but node set 'debug' allows at most 30m"},
           {"reservations: [{name: fw, nodes: n1, start: 3h, duration: 1h, maintenance: true}]", "gpus: 16",
            "in 3h50m, after the reservation 'fw'"},
           {"", "gpus: 16, max_wait: 1h", "its max_wait runs out in 51m"},
       }) {
    const Play play(gpu_nodes(2) + config + "\nuntil: 10m\njobs:\n" +
                    many(1, "running", "gpus: 8, time: 2h, runtime: 2h") +
                    many(1, "waits", std::string("submit: 1m, runtime: 1h, ") + fields));
    EXPECT_THAT(play.reason("waits1").text, HasSubstr(cause));
    EXPECT_EQ(play.job("waits1").estimated_start.has_value(), *config != '\0');
  }
}

TEST(DryRun, WithoutACopyStillRefusesExplainsAndChangesNothing) {
  World world(gpu_nodes(1) + kFifo);
  const JobId running = world.submit("gpus: 6, time: 1h");
  const auto try_with = [&](std::int64_t gpus, JobSpec spec = {}) {
    spec.groups = {{.command = {{"true"}}, .gpus = kOneGpu * gpus}};
    return sim::dry_run(world.cluster(), {.spec = std::move(spec), .owner = {.name = "ada"}}, world.now());
  };
  EXPECT_EQ(try_with(2)->estimated_start, world.now());
  EXPECT_EQ(try_with(2, {.array = ArraySpec{.ranges = {{1, 3}}}})->estimated_start, world.now());
  EXPECT_EQ(try_with(2, {.hold = true})->reason->code, ReasonCode::kHeld);
  EXPECT_FALSE(try_with(2, {.after = {{.id = running}}})->estimated_start);
  EXPECT_FALSE(try_with(3)->estimated_start);
  EXPECT_EQ(try_with(3)->reason->code, ReasonCode::kResources);
  EXPECT_EQ(try_with(3, {.array = ArraySpec{.ranges = {{1, 3}}}})->reason->code, ReasonCode::kResources);
  EXPECT_EQ(try_with(9).error().code, ErrorCode::kNeverFits);
  EXPECT_EQ(world.submit("gpus: 2"), JobId{2});
}

TEST(DryRun, SaysWhatWouldHappenAndChangesNothing) {
  World world(gpu_nodes(1) + kFifo);
  const JobId running = world.submit("gpus: 6, time: 1h");
  const auto try_with = [&](std::int64_t gpus) {
    return sim::dry_run(
        world.cluster().picture(world.now()),
        {.spec = {.groups = {{.command = {{"true"}}, .gpus = kOneGpu * gpus}}}, .owner = {.name = "ada"}});
  };
  EXPECT_EQ(try_with(2)->estimated_start, world.now());
  EXPECT_EQ(try_with(3)->estimated_start, world.now() + 1h);
  EXPECT_THAT(try_with(3)->reason->jobs, ElementsAre(running));
  EXPECT_EQ(try_with(9).error().code, ErrorCode::kNeverFits);
  EXPECT_EQ(world.submit("gpus: 2"), JobId{2});
}

TEST(Update, KeepsTheJobsPlace) {
  World world(gpu_nodes(2) + kFifo);
  const JobId running = world.submit("gpus: 16");
  const JobId first = world.submit("gpus: 4");
  const JobId second = world.submit("gpus: 16");
  ASSERT_TRUE(world.update({first}, {.gpus = kOneGpu * 16, .time = 1h}));
  world.restart_server();
  world.connect("n1");
  world.connect("n2");
  world.exit_all(running);
  EXPECT_THAT(world.nodes_of(first), ElementsAre("n1", "n2"));
  EXPECT_EQ(world.state(second), JobState::kPending);
}

TEST(Update, IsRefusedAsASubmissionWouldBe) {
  World world(gpu_nodes(1) + kFifo);
  const JobId running = world.submit("gpus: 8");
  const JobId waiting = world.submit("gpus: 8");
  EXPECT_EQ(world.update({waiting}, {.gpus = kOneGpu * 9}).error().code, ErrorCode::kNeverFits);
  EXPECT_THAT(to_text(world.update({waiting}, {.queue = "othr"}).error()), HasSubstr("did you mean 'other'"));
  EXPECT_EQ(world.update({waiting}, {.time = 1h}, "zoe").error().code, ErrorCode::kForbidden);
  EXPECT_THAT(world.update({running}, {.gpus = kOneGpu}).error().message, HasSubstr("only a waiting job"));
  EXPECT_EQ(world.job(waiting).spec->groups[0].gpus, kOneGpu * 8);
}

}  // namespace
}  // namespace muster::testing
