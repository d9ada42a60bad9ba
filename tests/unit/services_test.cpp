#include <gmock/gmock.h>

#include "control/workflows.h"
#include "format/exposition.h"
#include "format/workflow_records.h"
#include "world.h"

namespace muster::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

class Services : public ::testing::Test {
 protected:
  Result<> apply(const std::string& fields, const std::string& user = "ada") {
    ServiceSpec spec;
    MUSTER_TRY(format::decode(
        format::Reader(format::Reader::From::kPerson),
        format::parse_yaml("{command: serve, name: chat, " + fields + "}", "service").value(), spec));
    return world.act([&](control::Cluster& cluster, Instant now) {
      return cluster.apply_service(spec, {user_named(user)}, now);
    });
  }

  [[nodiscard]] const Service& service() const { return *world.services().at("chat"); }

  // Of each replica: its revision, then + if it serves, - if it is leaving, and else ?.
  [[nodiscard]] std::string replicas() const {
    std::string text;
    for (const Replica& replica : service().replicas) {
      const char unless_leaving = replica.is_ready ? '+' : '?';
      text += (text.empty() ? "" : " ") + std::to_string(replica.revision) +
              (replica.retire_at ? '-' : unless_leaving);
    }
    return text;
  }

  void find(Replica replica, bool is_ready) {
    world.act([&](control::Cluster& cluster, Instant now) {
      cluster.note_readiness({.job = replica.job, .attempt = replica.attempt},
                             {is_ready, is_ready ? "" : "no answer"}, now);
      return true;
    });
  }

  void find_all_ready() {
    const std::vector<Replica> all = service().replicas;
    for (const Replica& replica : all) find(replica, true);
  }

  void let_them_stop() {
    world.pass(10s);
    for (const TaskId& task : world.processes()) {
      if (world.stops().contains(task)) world.exit(task);
    }
  }

  void measure(double load) {
    world.act([&](control::Cluster& cluster, Instant now) {
      cluster.note_load("chat", load, now);
      return true;
    });
  }

  World world{R"(
topology: [rack]
queues: [{name: serving, guarantee: {gpus: 16}}, {name: training}]
nodes:
- {names: 'n[1-2]', cpus: 64, memory: 512G, gpus: 'h100:8', labels: {rack: r1}}
- {names: 'n[3-4]', cpus: 64, memory: 512G, gpus: 'h100:8', labels: {rack: r2}})"};
};

TEST_F(Services, SpreadOverRacksAndThenNodesEachWithAPortOfItsOwn) {
  ASSERT_TRUE(apply("replicas: 5, gpus: 1"));
  std::vector<std::string> nodes;
  std::set<std::pair<std::string, int>> ports;
  for (const Replica& replica : service().replicas) {
    const Attempt& attempt = world.job(replica.job).attempts[0];
    ports.insert({{nodes.emplace_back(attempt.tasks[0].node), attempt.ports.at(0)},
                  {attempt.tasks[0].node, attempt.master_port}});
  }
  EXPECT_THAT(nodes, ElementsAre("n1", "n3", "n2", "n4", "n1"));
  EXPECT_EQ(ports.size(), 10);
}

TEST_F(Services, AnUpdateReplacesOneAtATimeAndDrainsBeforeItStops) {
  ASSERT_TRUE(apply("replicas: 2"));
  find_all_ready();
  ASSERT_TRUE(apply("cpus: 2"));
  EXPECT_EQ(replicas(), "1+ 1+ 2?");
  find_all_ready();
  EXPECT_EQ(replicas(), "1+ 1- 2+ 2?");
  EXPECT_TRUE(world.stops().empty());
  world.restart_server();
  for (const std::string& node : world.node_names()) world.connect(node);
  find_all_ready();
  let_them_stop();
  EXPECT_EQ(replicas(), "2+ 2+");
}

TEST_F(Services, AreRenewedOneAtATimeBeforeTheirTimeLimit) {
  ASSERT_TRUE(apply("replicas: 2, time: 2h"));
  find_all_ready();
  world.pass(99min);
  EXPECT_EQ(replicas(), "1+ 1+");
  world.pass(1min);
  EXPECT_EQ(replicas(), "1+ 1+ 1?");
  find_all_ready();
  EXPECT_EQ(replicas(), "1+ 1- 1+ 1?");
  find_all_ready();
  let_them_stop();
  EXPECT_EQ(replicas(), "1+ 1+");
  EXPECT_EQ(service().failures, 0);
}

TEST_F(Services, AnUpdateThatFailsHaltsAndTheOldRevisionIsKeptUp) {
  ASSERT_TRUE(apply("replicas: 2"));
  find_all_ready();
  ASSERT_TRUE(apply("ready: {within: 1m}"));
  world.pass(1min);
  EXPECT_THAT(service().halted, HasSubstr("was not ready for 1m"));
  let_them_stop();
  world.exit_all(service().replicas[0].job, 1);
  world.pass(1min);
  EXPECT_EQ(replicas(), "1+ 1?");
  ASSERT_TRUE(world.act(
      [](control::Cluster& cluster, Instant now) { return cluster.roll_back_service("chat", now); }));
  EXPECT_EQ(replicas(), "1+ 1?");
  EXPECT_EQ(service().halted, "");
}

TEST_F(Services, OnAFullClusterAnUpdateNeedsLeaveToDoWithFewer) {
  ASSERT_TRUE(apply("replicas: 4, gpus: 8"));
  find_all_ready();
  ASSERT_TRUE(apply("gpus: 8, max_surge: 0, max_unavailable: 1"));
  for (int round = 0; round < 4; ++round) {
    EXPECT_EQ(std::ranges::count_if(service().replicas, &Replica::serves), 3);
    let_them_stop();
    find_all_ready();
  }
  EXPECT_EQ(replicas(), "2+ 2+ 2+ 2+");
}

TEST_F(Services, AReplicaThatKeepsFailingIsRestartedLessAndLessOften) {
  ASSERT_TRUE(apply("replicas: 1"));
  for (const Duration pause : {10s, 20s, 40s}) {
    world.exit_all(service().replicas[0].job, 0);
    world.pass(pause - 1ms);
    EXPECT_EQ(replicas(), "");
    world.pass(1ms);
    EXPECT_EQ(replicas(), "1?");
  }
}

TEST_F(Services, OneWhoseNodeIsAwayIsMadeUpForButNotCancelled) {
  ASSERT_TRUE(apply("replicas: 2"));
  find_all_ready();
  const Replica away = service().replicas[0];
  world.disconnect("n1");
  find(away, false);
  world.pass(2min);
  EXPECT_EQ(replicas(), "1? 1+ 1?");
  world.connect("n1");
  find(away, true);
  EXPECT_EQ(replicas(), "1+ 1+ 1-");
}

TEST_F(Services, ScaleUpAtOnceByReclaimingAndDownAfterTheCoolDown) {
  const JobId training = world.submit("queue: training, gpus: 32, nodes: 4, min_nodes: 1, checkpoint: 1m");
  ASSERT_TRUE(apply("gpus: 8, autoscale: {max: 2, metric: waiting, target: 10, cooldown: 1m}"));
  world.exit_all(training);
  find_all_ready();
  measure(10.5);
  EXPECT_EQ(service().wanted, 1);
  measure(90);
  world.exit_all(training);
  find_all_ready();
  EXPECT_EQ(replicas(), "1+ 1+");
  EXPECT_EQ(world.nodes_of(training).size(), 2);
  measure(1);
  EXPECT_EQ(service().wanted, 2);
  world.pass(1min);
  measure(1);
  EXPECT_EQ(replicas(), "1+ 1-");
}

TEST_F(Services, BelongToOneUserAndAreGoneWithTheirLastReplica) {
  ASSERT_TRUE(apply("replicas: 2"));
  EXPECT_THAT(apply("replicas: 1", "bob").error().message, HasSubstr("another user"));
  EXPECT_EQ(apply("gpus: 64").error().code, ErrorCode::kNeverFits);
  EXPECT_THAT(apply("ready: {path: \"/a\\r\\nHost: b\"}").error().message,
              HasSubstr("not the path of a URL"));
  ASSERT_TRUE(
      world.act([](control::Cluster& cluster, Instant now) { return cluster.delete_service("chat", now); }));
  let_them_stop();
  EXPECT_TRUE(world.services().empty());
}

TEST(Exposition, SumsOneMetricOverItsLabels) {
  const char* text =
      "# TYPE waiting gauge\nwaiting{model=\"a} 9\\\"\"} 2\r\nwaiting_total 50\nwaiting 1.5e0 "
      "1700000000\nwaiting{x=\"y\"} NaN\n";
  EXPECT_EQ(format::sum_of_metric(text, "waiting"), 3.5);
  EXPECT_EQ(format::sum_of_metric(text, "wait"), std::nullopt);
}

}  // namespace
}  // namespace muster::testing
