// Parts of GPUs, packing and defragmenting.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "play.h"
#include "world.h"

namespace muster::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

std::string cards(int count, const std::string& fields = "gpu_memory: 80G, mig: true", int nodes = 1) {
  return fmt::format("nodes: [{{names: 'n[1-{}]', cpus: 64, memory: 512G, gpus: 'h100:{}', {}}}]\n", nodes,
                     count, fields);
}

const Task& task_of(const World& world, JobId job) { return world.job(job).attempts.at(0).tasks[0]; }

TEST(Shares, FillACardExactlyAndNoFurther) {
  const std::vector<std::tuple<const char*, const char*, int>> cases{{"80G", "gpus: 0.25", 4},
                                                                     {"80G", "gpus: 0.334", 2},
                                                                     {"48G", "gpu_memory: 16G", 3},
                                                                     {"48G", "gpu_memory: 16385M", 2},
                                                                     {"24564M", "gpu_memory: 1000M", 24}};
  for (const auto& [memory, job, fit] : cases) {
    SCOPED_TRACE(job);
    World world(cards(1, fmt::format("gpu_memory: {}", memory)));
    for (int count = 0; count < fit; ++count) EXPECT_EQ(world.state(world.submit(job)), JobState::kRunning);
    EXPECT_EQ(world.reason(world.submit(job)).code, ReasonCode::kResources);
  }
}

TEST(Shares, GoToTheFullestCardAndTakeTheirShareOfTheNode) {
  World world(cards(4));
  world.submit("gpus: 0.6");
  world.submit("gpus: 0.7");
  const Task& third = task_of(world, world.submit("gpus: 0.25"));
  EXPECT_THAT(third.gpus.indices(), ElementsAre(1));
  EXPECT_EQ(third.resources(), (Resources{.cpus = kOneCpu * 4, .memory = kGibibyte * 32}));
  EXPECT_THAT(task_of(world, world.submit("gpus: 2")).gpus.indices(), ElementsAre(2, 3));
  EXPECT_THAT(world.reason(world.submit("gpus: 0.5")).text, HasSubstr("the emptiest has 0.4 of a GPU free"));
}

TEST(Shares, CountAgainstQuotaByTheirSize) {
  World world(cards(4) + "queues: [{name: q, limit: {gpus: 1}}]");
  for (const char* job : {"gpus: 0.25", "gpu_memory: 20G", "mig: 3g.40gb"})
    EXPECT_EQ(world.state(world.submit(job)), JobState::kRunning);
  EXPECT_EQ(world.reason(world.submit("gpus: 0.001")).code, ReasonCode::kQuota);
}

TEST(Shares, OnlyASimulatedJobMayNeedNoMemory) {
  EXPECT_EQ(Play(cards(1) + "jobs: [{name: j, gpus: 0.5, memory: 0M, runtime: 1s}]").start("j"), 0s);
  EXPECT_FALSE(World(cards(1)).try_submit("gpus: 0.5, memory: 0M"));
}

TEST(Shares, RefusesWhatIsNoShareOfOneCard) {
  for (const auto& [job, says] :
       {std::pair("gpus: 1.5", "can't span GPUs"),
        {"gpus: 0.5, nodes: 2", "on one node"},
        {"gpus: 1, gpu_memory: 1G", "only one of"},
        {"gpu_memory: 81G", "h100 GPU of 80G"},
        {"mig: 3g.20gb", "there are 7g.80gb, 4g.40gb, 3g.40gb, 2g.20gb, 1g.20gb and 1g.10gb"}}) {
    World world(cards(1));
    const Result<JobId> refused = world.try_submit(job);
    ASSERT_FALSE(refused) << job;
    EXPECT_THAT(to_text(refused.error()), HasSubstr(says));
  }
}

TEST(Shares, AStreamOfThemStarvesNeitherAWholeGpuNorALargerShare) {
  for (const char* large : {"gpus: 1", "gpus: 0.9", "mig: 7g.80gb"}) {
    std::string jobs = fmt::format("jobs:\n- {{name: large, submit: 20m, {}, runtime: 1h}}\n", large);
    for (int job = 0; job < 100; ++job)
      jobs += fmt::format("- {{name: s{}, submit: {}m, gpus: 0.3, runtime: 25m}}\n", job, job * 4);
    EXPECT_LE(Play(cards(2) + jobs).start("large"), 45min) << large;
  }
}

TEST(Shares, BackfillACardOnlyUntilItIsReserved) {
  const Play play(cards(1) + R"(
jobs:
- {name: first, gpus: 0.5, runtime: 1h, time: 1h, grace: 0s}
- {name: large, gpus: 0.8, runtime: 1h, time: 1h, grace: 0s}
- {name: long, gpus: 0.3, runtime: 61m, time: 61m, grace: 0s}
- {name: short, gpus: 0.3, runtime: 1h, time: 1h, grace: 0s}
- {name: beside, gpus: 0.2, runtime: 9h})");
  EXPECT_THAT(
      (std::vector{play.start("large"), play.start("long"), play.start("short"), play.start("beside")}),
      ElementsAre(1h, 2h, 0h, 0h));
}

TEST(Shares, AreEvictedFromOneCardOnly) {
  const Play play(cards(2) + "queues: [{name: q, priority_preemption: true}]\njobs:\n" +
                  many(2, "old", "gpus: 0.5, runtime: 9h") +
                  many(2, "young", "submit: 30m, gpus: 0.5, runtime: 9h") +
                  many(1, "high", "submit: 1h, gpus: 0.7, priority: 1, runtime: 1h"));
  EXPECT_THAT(play.evicted(), ElementsAre("young1", "young2"));
  EXPECT_EQ(play.start("high1"), 1h + 30s);
}

TEST(Mig, StartsWhereTheLargestProfilesStayPossible) {
  World world(cards(2));
  std::vector<int> starts;
  for (const char* profile : {"1g.10gb", "2g.20gb", "4g.40gb"}) {
    const Task& task = task_of(world, world.submit(fmt::format("mig: {}", profile)));
    starts.push_back(task.mig_start.value());
    EXPECT_THAT(task.gpus.indices(), ElementsAre(0)) << "the other card must stay whole";
  }
  EXPECT_THAT(starts, ElementsAre(6, 4, 0));
  EXPECT_EQ(world.state(world.submit("gpus: 1")), JobState::kRunning);
  EXPECT_THAT(world.reason(world.submit("mig: 1g.10gb")).text, HasSubstr("no GPU has a free place for one"));
  EXPECT_EQ(world.cluster().stranded().leftovers, MilliGpus{125});
}

TEST(Mig, ProfilesAreNamedAfterTheCardsMemory) {
  EXPECT_EQ(possible_instances(kGibibyte * 40).back().profile, "1g.5gb");
  EXPECT_EQ(possible_instances(kMebibyte * 81559).front().profile, "7g.80gb");
  EXPECT_EQ(possible_instances(kGibibyte * 80).size(), 18);
}

TEST(Cards, ComeFromTheFullestIslandThatHoldsThem) {
  World world(cards(8, "gpu_links: [[0, 2, 4, 6], [1, 3, 5, 7]]"));
  const auto given = [&](const char* job) { return task_of(world, world.submit(job)).gpus.indices(); };
  EXPECT_THAT(given("gpus: 2"), ElementsAre(0, 2));
  EXPECT_THAT(given("gpus: 0.5"), ElementsAre(4));
  EXPECT_THAT(given("gpus: 3"), ElementsAre(1, 3, 5));
  EXPECT_THAT(given("gpus: 2"), ElementsAre(6, 7));
}

TEST(Cards, AWholeIslandIsWorthAnEmptierNodeAndRanksLineUp) {
  World world(cards(4, "gpu_links: [[0, 1], [2, 3]]", 3));
  const JobId gap = world.submit("gpus: 1");
  world.submit("gpus: 1");
  world.submit("gpus: 1");
  world.exit_all(gap);
  EXPECT_THAT(world.nodes_of(world.submit("gpus: 2")), ElementsAre("n2"));
  for (const Task& task :
       world.job(world.submit("gpus: 4, nodes: 2, exclude_nodes: n1")).attempts.at(0).tasks)
    EXPECT_THAT(task.gpus.indices(), ElementsAre(2, 3));
}

// Jobs that have come and gone, for packing to learn from.
std::string history(const std::vector<std::string>& kinds) {
  std::string jobs = "jobs:\n";
  for (std::size_t job = 0; job < 64; ++job)
    jobs += fmt::format("- {{submit: {}s, runtime: 1s, {}}}\n", job, kinds[job % kinds.size()]);
  return jobs;
}

TEST(Packing, LeavesTheGapsThatTheUsualSharesFill) {
  const std::string jobs = R"(
- {name: six, submit: 1h, gpus: 0.6, runtime: 1h}
- {name: five, submit: 1h, gpus: 0.5, runtime: 1h}
- {name: one, submit: 1h, gpus: 0.1, runtime: 1h})";
  const auto card_of_one = [&](const std::string& before) {
    return Play(cards(2) + before + jobs).job("one").attempts[0].tasks[0].gpus.first();
  };
  EXPECT_EQ(card_of_one("jobs:"), 0) << "knowing nothing, the fullest";
  EXPECT_EQ(card_of_one(history({"gpus: 0.4"})), 1) << "which leaves 0.4 on both";
}

TEST(Packing, KeepsCpusForGpusAndScarceModelsForThoseThatNeedThem) {
  const std::string nodes = R"(nodes:
- {names: few, cpus: 16, memory: 512G, gpus: 'a100:2'}
- {names: many, cpus: 128, memory: 512G, gpus: 'h100:4'}
)";
  const auto node_for = [&](const std::string& before, const std::string& job) {
    return Play(nodes + before + many(1, "job", "submit: 1h, runtime: 1h, memory: 1G, " + job)).node("job1");
  };
  EXPECT_EQ(node_for("jobs:\n", "gpus: 1, cpus: 15"), "few");
  EXPECT_EQ(node_for(history({"gpus: 1, cpus: 8"}), "gpus: 1, cpus: 15"), "many");
  EXPECT_EQ(node_for(history({"gpus: 1, cpus: 1"}), "gpus: 1, cpus: 1"), "few");
  EXPECT_EQ(node_for(history({"gpus: 1, cpus: 1, gpu_type: a100"}), "gpus: 1, cpus: 1"), "many");
}

TEST(Packing, ReportsWhatStrandsGpus) {
  World world(gpu_nodes(3));
  world.submit("cpus: 48, memory: 1G, on_nodes: n1");
  world.submit("cpus: 1, memory: 256G, on_nodes: n2");
  world.submit("gpus: 0.9, on_nodes: n3");
  const Stranded stranded = world.cluster().stranded();
  EXPECT_EQ(std::tuple(stranded.cpus, stranded.memory, stranded.leftovers),
            std::tuple(kOneGpu * 6, kOneGpu * 4, MilliGpus{100}));
}

std::string halves(const std::string& fields) {
  return fmt::format(R"(
jobs:
- {{name: stay1, gpus: 4, runtime: 9h, {0}}}
- {{name: gone, gpus: 4, runtime: 5m}}
- {{name: stay2, submit: 1m, gpus: 4, runtime: 9h, {0}}}
- {{name: whole, submit: 20m, gpus: 8, runtime: 1h}}
)",
                     fields);
}

TEST(Defragmenting, KeepsTheNewPlaceOfAJobWhileItSavesAndLosesNoWork) {
  const Play play(gpu_nodes(2) + "defragment: true" + halves("checkpoint: 1h, grace: 1m") +
                  many(1, "late", "submit: 1230s, gpus: 4, priority: 1, runtime: 1h"));
  ASSERT_EQ(play.evicted().size(), 1);
  const api::Job& moved = play.job(play.evicted()[0]);
  EXPECT_EQ(moved.attempts[0].outcome, Outcome::kMoved);
  EXPECT_EQ(moved.attempts.at(1).start, Instant{21min});
  EXPECT_EQ(*moved.end - moved.submit, 9h + 1min);
  EXPECT_EQ(play.start("whole"), 21min);
}

TEST(Defragmenting, KeepsTheNewPlaceThroughANewConfiguration) {
  const std::string config = gpu_nodes(2) + "defragment: true";
  World world(config);
  const JobId mover = world.submit("gpus: 4, checkpoint: 1h");
  world.submit("gpus: 4, on_nodes: n2");
  const JobId whole = world.submit("gpus: 8");
  const JobId late = world.submit("gpus: 4, priority: 1, on_nodes: n2");
  ASSERT_TRUE(world.reconfigure(config));
  world.exit_all(mover);
  EXPECT_THAT((std::vector{world.state(mover), world.state(whole), world.state(late)}),
              ElementsAre(JobState::kRunning, JobState::kRunning, JobState::kPending));
}

TEST(Defragmenting, MovesNobodyUnlessItIsOnTheySaveAndTheJobThenStarts) {
  for (const std::string& rest :
       {halves("checkpoint: 1h"), "defragment: true" + halves("grace: 1m"),
        "defragment: true" + halves("checkpoint: 1h, preemptible: false"),
        "defragment: true" + halves("checkpoint: 1h, cpus: 33"),
        "defragment: true\nqueues: [{name: q, limit: {gpus: 15}}]" + halves("checkpoint: 1h"),
        "defragment: true" + halves("checkpoint: 1h, grace: 1h, time: 20m")}) {
    EXPECT_THAT(Play(gpu_nodes(2) + rest).evicted(), ElementsAre()) << rest;
  }
}

TEST(Defragmenting, JoinsTheSharesOfTwoCards) {
  const Play play(cards(2) + R"(
defragment: true
jobs:
- {name: stay1, gpus: 0.5, runtime: 9h, checkpoint: 1h}
- {name: gone, gpus: 0.5, runtime: 5m}
- {name: stay2, gpus: 0.5, runtime: 9h}
- {name: whole, submit: 20m, gpus: 1, runtime: 1h})");
  EXPECT_THAT(play.evicted(), ElementsAre("stay1"));
  EXPECT_EQ(play.start("whole"), 20min + 30s);
}

}  // namespace
}  // namespace muster::testing
