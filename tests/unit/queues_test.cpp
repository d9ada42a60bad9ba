// Who goes first, and how much each may have.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "format/config_file.h"
#include "play.h"
#include "world.h"

namespace muster::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

TEST(Fairness, WeightsDivideWhatIsNotGuaranteed) {
  const Play play(gpu_nodes(3) + "queues: [{name: a, weight: 2}, {name: b}]\nuntil: 1m\njobs:\n" +
                  many(24, "a", "queue: a, gpus: 1, runtime: 1h") +
                  many(24, "b", "queue: b, gpus: 1, runtime: 1h"));
  EXPECT_EQ(play.gpus_of("a"), 16);
  EXPECT_EQ(play.gpus_of("b"), 8);
}

TEST(Fairness, AGuaranteeIsServedBeforeAnyWeight) {
  const Play play(
      gpu_nodes(1) + "queues: [{name: a, weight: 100}, {name: b, guarantee: {gpus: 6}}]\nuntil: 1m\njobs:\n" +
      many(8, "a", "queue: a, gpus: 1, runtime: 1h") + many(8, "b", "queue: b, gpus: 1, runtime: 1h"));
  EXPECT_EQ(play.gpus_of("b"), 6);
}

TEST(Fairness, DividesAmongDepartmentsBeforeTheirTeams) {
  const Play play(
      gpu_nodes(1) + "queues: [{name: big, queues: [{name: a}, {name: b}]}, {name: c}]\nuntil: 1m\njobs:\n" +
      many(8, "a", "queue: a, gpus: 1, runtime: 1h") + many(8, "b", "queue: b, gpus: 1, runtime: 1h") +
      many(8, "c", "queue: c, gpus: 1, runtime: 1h"));
  EXPECT_THAT((std::vector{play.gpus_of("a"), play.gpus_of("b"), play.gpus_of("c")}), ElementsAre(2, 2, 4));
}

TEST(Fairness, GoesByTheDominantResource) {
  // A job of b takes an eighth of the GPUs but a quarter of the memory, so it counts as two of a's.
  const Play play(gpu_nodes(1) + "queues: [{name: a}, {name: b}]\nuntil: 1m\njobs:\n" +
                  many(8, "a", "queue: a, gpus: 1, cpus: 1, memory: 1G, runtime: 1h") +
                  many(8, "b", "queue: b, gpus: 1, cpus: 1, memory: 128G, runtime: 1h"));
  EXPECT_EQ(play.gpus_of("a"), 5);
  EXPECT_EQ(play.gpus_of("b"), 3);
}

TEST(Fairness, PastUseCountsAndFades) {
  // Ada has had the node for four days, and Bob has it for the one hour before they both ask again.
  for (const auto& [half_life, first] : {std::pair("7d", "bob2"), {"1h", "ada2"}}) {
    const Play play(gpu_nodes(1) + fmt::format("usage_half_life: {}", half_life) + R"(
jobs:
- {name: ada1, user: ada, gpus: 8, runtime: 4d}
- {name: bob1, user: bob, gpus: 8, submit: 5d, runtime: 1h}
- {name: ada2, user: ada, gpus: 8, submit: 5d30m, runtime: 1h}
- {name: bob2, user: bob, gpus: 8, submit: 5d30m, runtime: 1h})");
    EXPECT_EQ(play.order()[2], first) << half_life;
  }
}

TEST(Order, FollowsPriorityAndThenTheQueuesRule) {
  const std::string jobs = R"(
jobs:
- {name: first, user: ada, gpus: 8, runtime: 1h}
- {name: long, user: ada, submit: 1m, gpus: 8, time: 9h, runtime: 1h}
- {name: other, user: bob, submit: 2m, gpus: 8, time: 9h, runtime: 1h}
- {name: short, user: ada, submit: 3m, gpus: 8, time: 5m, runtime: 1m}
- {name: urgent, user: ada, submit: 4m, gpus: 8, priority: 1, runtime: 1h})";
  const auto order = [&](const char* rule) {
    return Play(gpu_nodes(1) + fmt::format("queues: [{{name: q, order: {}}}]", rule) + jobs).order();
  };
  EXPECT_THAT(order("fifo"), ElementsAre("first", "urgent", "long", "other", "short"));
  EXPECT_THAT(order("fair"), ElementsAre("first", "urgent", "other", "long", "short"));
  EXPECT_EQ(order("shortest")[2], "short");
}

TEST(Order, ShortestLearnsFromEarlierJobsOfThatName) {
  const Play play(gpu_nodes(1) + R"(
queues: [{name: q, order: shortest}]
until: 12h
jobs:
- {name: train-1, gpus: 8, runtime: 5h}
- {name: eval-1, gpus: 8, runtime: 2m}
- {name: blocker, submit: 6h, gpus: 8, runtime: 1h}
- {name: train-2, submit: 6h1m, gpus: 8, runtime: 9h}
- {name: eval-2, submit: 6h2m, gpus: 8, runtime: 2m})");
  EXPECT_LT(play.start("eval-2"), play.start("train-2"));
  EXPECT_GT(play.job("train-2").expected_time, 5h);
}

TEST(Order, ShortestStillStartsALongJobUnderAStreamOfShortOnes) {
  std::string jobs = "- {name: long, submit: 1s, gpus: 8, time: 1d, runtime: 1d}\n";
  for (int hour = 0; hour < 100; ++hour)
    jobs += many(2, fmt::format("s{}-", hour),
                 fmt::format("submit: {}h, gpus: 8, time: 30m, runtime: 30m", hour));
  const Play play(gpu_nodes(1) + "queues: [{name: q, order: shortest}]\njobs:\n" + jobs);
  EXPECT_GT(play.start("long"), 6h);
  EXPECT_LT(play.start("long"), 48h);
}

TEST(Order, AgeingLiftsAJobInLineButPreemptsNobody) {
  const Play play(gpu_nodes(1) + R"(
queues: [{name: q, priority_preemption: true, ageing: {every: 10m, up_to: 5}}]
jobs:
- {name: running, gpus: 8, priority: 3, runtime: 2h}
- {name: old, submit: 1m, gpus: 8, runtime: 1h}
- {name: new, submit: 119m, gpus: 8, priority: 3, runtime: 1h})");
  EXPECT_THAT(play.order(), ElementsAre("running", "old", "new"));
  EXPECT_THAT(play.evicted(), ElementsAre());
}

TEST(Limits, HoldForAQueueForOneModelAndForAUser) {
  const Play play(R"(
nodes:
- {names: h1, cpus: 64, memory: 512G, gpus: 'h100:8'}
- {names: a1, cpus: 64, memory: 512G, gpus: 'a100:8'}
queues:
- {name: parent, limit: {gpus: 4}, queues: [{name: child}]}
- {name: model, limit: {gpus.h100: 2}}
- {name: users, user_limit: {running: 1}}
until: 1m
jobs:
- {name: child1, queue: child, gpus: 3, gpu_type: a100, runtime: 1h}
- {name: child2, queue: child, gpus: 2, runtime: 1h}
- {name: any, queue: model, gpus: 4, runtime: 1h}
- {name: too-many, queue: model, gpus: 4, gpu_type: h100, runtime: 1h}
- {name: ada1, queue: users, user: ada, gpus: 1, runtime: 1h}
- {name: ada2, queue: users, user: ada, gpus: 1, runtime: 1h}
- {name: bob1, queue: users, user: bob, gpus: 1, runtime: 1h})");
  EXPECT_EQ(play.reason("child2").code, ReasonCode::kQuota);
  EXPECT_EQ(play.reason("child2").text,
            "needs 2 GPUs; queue 'parent' is limited to 4 GPUs, with 3 GPUs in use");
  EXPECT_EQ(play.node("any"), "a1");
  EXPECT_EQ(play.job("too-many").state, JobState::kRejected);
  EXPECT_THAT(play.reason("ada2").text, HasSubstr("ada is limited to 1 running job in queue 'users'"));
  EXPECT_EQ(play.start("bob1"), 0s);
}

TEST(Limits, SmallJobsDoNotStarveALargeOneOfQuota) {
  std::string jobs = "- {name: large, submit: 1m, gpus: 8, runtime: 1h}\n";
  for (int number = 0; number < 20; ++number)
    jobs += fmt::format("- {{name: s{}, submit: {}m, gpus: 2, runtime: 30m}}\n", number, number * 10);
  EXPECT_EQ(Play(gpu_nodes(4) + "queues: [{name: q, order: fifo, limit: {gpus: 8}}]\njobs:\n" + jobs)
                .start("large"),
            30min);
}

TEST(Limits, AJobStoppedByOneHoldsNoNodes) {
  const Play play(gpu_nodes(2) + R"(
queues: [{name: a, limit: {gpus: 8}}, {name: b}]
jobs:
- {name: a1, queue: a, gpus: 8, runtime: 9h}
- {name: a2, queue: a, gpus: 8, runtime: 1h}
- {name: b1, queue: b, submit: 1m, gpus: 8, runtime: 1h})");
  EXPECT_EQ(play.start("b1"), 1min);
}

TEST(Limits, RefuseAUsersJobBeyondThoseThatMayWait) {
  World world(gpu_nodes(1) + "user_limit: {waiting: 2}");
  const JobId running = world.submit("gpus: 8");
  world.submit("gpus: 8");
  world.submit("gpus: 8, array: 1-100");
  EXPECT_THAT(world.try_submit("gpus: 8").error().message, HasSubstr("ada has 2 jobs waiting"));
  EXPECT_TRUE(world.try_submit("gpus: 8", "zoe"));
  ASSERT_TRUE(world.cancel({JobId{2}}));
  EXPECT_TRUE(world.try_submit("gpus: 8"));
  EXPECT_EQ(world.state(running), JobState::kRunning);
}

TEST(Limits, NamedResourcesAreCountedOnNodesAndInTheCluster) {
  const Play play(R"(
resources: {matlab: 2}
nodes: [{names: 'n[1-2]', cpus: 8, memory: 8G, resources: {scratch: 1T}}]
until: 1m
jobs:
- {name: gang, nodes: 2, resources: {matlab: 2, scratch: 600G}, runtime: 1h}
- {name: licence, resources: {matlab: 1}, runtime: 1h}
- {name: space, resources: {scratch: 500G}, runtime: 1h}
- {name: typo, resources: {matlb: 1}, runtime: 1h})");
  EXPECT_EQ(play.start("gang"), 0s);
  EXPECT_THAT(play.reason("licence").text, HasSubstr("the cluster has 2 matlab, with 2 matlab in use"));
  EXPECT_THAT(play.reason("space").text, AllOf(HasSubstr("424G"), HasSubstr("scratch")));
  EXPECT_THAT(play.reason("typo").text, HasSubstr("did you mean 'matlab'"));
}

TEST(Queues, GiveDefaultsForTheQueueTheTimeAndTheGrace) {
  const Play play(gpu_nodes(1) + R"(
queues:
- {name: first}
- name: lab
  default_time: 1h
  max_time: 2h
  grace: 5m
  queues: [{name: by-user, default_for: {users: [ada]}}, {name: by-group, default_for: {groups: [vision]}}]
jobs:
- {name: nobody, runtime: 9h}
- {name: ada, user: ada, unix_groups: [vision], runtime: 9h}
- {name: bob, user: bob, unix_groups: [vision], runtime: 1m}
- {name: too-long, user: ada, time: 3h, runtime: 1m}
- {name: no-leaf, queue: lab, runtime: 1m})");
  EXPECT_EQ(play.job("nobody").queue, "first");
  EXPECT_EQ(play.job("ada").queue, "by-user");
  EXPECT_EQ(play.job("bob").queue, "by-group");
  EXPECT_EQ(play.end("ada"), 1h + 5min);
  EXPECT_THAT(play.reason("too-long").text, HasSubstr("asks for 3h, but queue 'by-user' allows at most 2h"));
  EXPECT_THAT(play.reason("no-leaf").text, AllOf(HasSubstr("'lab'"), HasSubstr("by-group")));
}

TEST(Queues, ContradictionsAreRefusedWithTheNamesAndNumbers) {
  for (const auto& [queues, problem] : {
           std::pair("{name: p, guarantee: {gpus: 8}, queues: [{name: a, guarantee: {gpus: 6}}, {name: b, "
                     "guarantee: {gpus.h100: 4}}]}",
                     "beneath 'p' are guaranteed 10 GPUs ('a' 6 and 'b' 4), but its own guarantee is 8"),
           {"{name: a, guarantee: {gpus: 9}, limit: {gpus: 8}}",
            "'a' is guaranteed 9 GPUs, but 'a' is limited to 8"},
           {"{name: a}, {name: p, queues: [{name: a}]}", "two queues named 'a'"},
           {"{name: a, limit: {gpu: 8}}", "did you mean 'gpus'"},
           {"{name: a, limit: {memory: 8}}", "give it a unit"},
           {"{name: p, max_time: 1h, queues: [{name: a, max_time: 2h}]}",
            "max_time of 2h, above the 1h of 'p'"},
           {"{name: a, weight: 0}", "weight above 0"},
           {"{name: a, default_time: 2h, max_time: 1h}", "default_time of 2h, above its max_time of 1h"},
       }) {
    EXPECT_THAT(to_text(format::parse_config(fmt::format("queues: [{}]", queues), "test").error()),
                HasSubstr(problem));
  }
}

TEST(Queues, WhatTheNodesCannotBearOutIsPointedOut) {
  const World world(gpu_nodes(1) + R"(
node_sets: [{name: s, nodes: n9}]
queues: [{name: a, guarantee: {gpus: 6}, limit: {gpus.H100: 8}}, {name: b, queues: [{name: c, guarantee: {gpus: 6}, limit: {gpus.h10: 1}}]}])");
  EXPECT_THAT(world.cluster().doubts(),
              ElementsAre("queue 'c' names gpus.h10, but no node has that model",
                          "the queues are guaranteed 12 GPUs, but the nodes have only 8",
                          "node set 's' names n9, but there is no such node"));
}

TEST(Queues, CanBeRearrangedWhileJobsRun) {
  World world(gpu_nodes(2) + "queues: [{name: a}, {name: b}]");
  const JobId running = world.submit("queue: a, gpus: 8");
  world.pass(24h);
  const Quantity past = world.cluster().queues(world.now())[0].past.at("gpus");
  EXPECT_GT(past.count, 0);

  ASSERT_TRUE(
      world.reconfigure(gpu_nodes(2) + "queues: [{name: top, limit: {gpus: 4}, queues: [{name: a}]}]"));
  const std::vector<QueueStatus> queues = world.cluster().queues(world.now());
  EXPECT_EQ(queues[0].used.at("gpus").count, 8 * Quantity::kOne);
  EXPECT_EQ(queues[1].past.at("gpus"), past);
  const JobId waiting = world.submit("queue: a, gpus: 1");
  EXPECT_EQ(world.reason(waiting).code, ReasonCode::kQuota);
  EXPECT_THAT(world.reconfigure(gpu_nodes(2) + "queues: [{name: b}]").error().message,
              HasSubstr("still holds 2 jobs"));

  world.exit_all(running);
  EXPECT_EQ(world.job(running).attempts.size(), 1);
  EXPECT_EQ(world.state(waiting), JobState::kRunning);
}

TEST(NodeSets, HaveTheirOwnAccessListsAndTimeLimits) {
  const Play play(gpu_nodes(3) + R"(
node_sets:
- {name: debug, nodes: n1, max_time: 30m}
- {name: private, nodes: n2, allow: {users: [ada]}}
until: 1m
jobs:
- {name: long1, user: bob, gpus: 8, runtime: 9h}
- {name: long2, user: bob, gpus: 8, runtime: 9h}
- {name: named, user: bob, gpus: 1, node_set: debug, runtime: 9h}
- {name: owner, user: ada, submit: 1s, gpus: 8, runtime: 9h}
- {name: stranger, user: bob, node_set: private, runtime: 1h})");
  EXPECT_EQ(play.node("long1"), "n3");
  EXPECT_EQ(play.start("long2"), Play::kNever);
  EXPECT_EQ(play.node("named"), "n1");
  EXPECT_EQ(play.job("named").time, 30min);
  EXPECT_EQ(play.node("owner"), "n2");
  EXPECT_THAT(play.reason("stranger").text, HasSubstr("'private' is not open to bob"));
}

}  // namespace
}  // namespace muster::testing
