// Nodes that leave service and return without an administrator.
#include <gmock/gmock.h>

#include "format/config_file.h"
#include "world.h"

namespace muster::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

NodeHealth failing() { return {.failing = {{.name = "disk", .output = "/scratch is full"}}}; }

std::vector<std::string> drained(const World& world) {
  std::vector<std::string> names = world.node_names();
  std::erase_if(names, [&](const std::string& name) { return !world.node(name).node->drain; });
  return names;
}

NodeHealth after_chore(const World& world, const std::string& node, bool succeeded, NodeHealth health = {}) {
  health.last_chore = ChoreResult{
      .ordered = world.node(node).node->chore.value().ordered, .succeeded = succeeded, .output = "no"};
  return health;
}

TEST(Checks, OneBadCheckDrainsNoMoreThanTheCap) {
  World world(gpu_nodes(5) + "health: {max_drained: 40%}");
  for (const std::string& node : world.node_names()) world.report(node, failing());
  EXPECT_THAT(drained(world), ElementsAre("n1", "n2"));
  EXPECT_EQ(world.node("n1").node->drain->reason, "check 'disk' failed: /scratch is full");
  EXPECT_THAT(world.node("n5").node->warnings, ElementsAre(HasSubstr("max_drained")));

  world.restart_server();
  for (const std::string& node : world.node_names()) world.connect(node);
  world.report("n1", {});
  EXPECT_THAT(drained(world), ElementsAre("n2", "n3"));
  for (const std::string& node : world.node_names()) world.report(node, {});
  EXPECT_THAT(drained(world), IsEmpty());
}

TEST(Checks, AnAdministratorHasTheLastWord) {
  World world(gpu_nodes(1));
  world.report("n1", failing());
  ASSERT_TRUE(world.resume("n1"));
  EXPECT_THAT(drained(world), IsEmpty());
  world.report("n1", {});
  world.report("n1", failing());
  EXPECT_THAT(drained(world), ElementsAre("n1")) << "overruled only until it passed";

  ASSERT_TRUE(world.drain("n1"));
  world.report("n1", {});
  EXPECT_THAT(drained(world), ElementsAre("n1"));
}

TEST(Repair, RunsOnceWhenTheNodeIsEmptyAndTheNodeReturnsWhenItPasses) {
  World world(gpu_nodes(1) + "health: {repair: fix}");
  const JobId job = world.submit("gpus: 1");
  world.report("n1", failing());
  EXPECT_FALSE(world.node("n1").node->chore);
  world.exit_all(job);

  world.report("n1", after_chore(world, "n1", false, failing()));
  world.pass(1h);
  EXPECT_FALSE(world.node("n1").node->chore);
  EXPECT_EQ(world.node("n1").node->drain->hook, "the repair hook failed: no");
  world.report("n1", {.unchecked = true});
  EXPECT_THAT(drained(world), ElementsAre("n1"));
  world.report("n1", {});
  EXPECT_THAT(drained(world), IsEmpty());
}

TEST(Checks, AJobThatTheyRefuseEverywhereIsHeld) {
  World world(gpu_nodes(1));
  const JobId job = world.submit("gpus: 1");
  for (int attempt = 1; attempt <= 3; ++attempt)
    world.exit({.job = job, .attempt = attempt}, 1, Ending::kCheckFailed);
  EXPECT_THAT(world.reason(job).text, HasSubstr("a check has failed before each of its last 3 attempts"));
}

TEST(Reboot, GoesAFewAtATimeAndStopsAtNodesThatDoNotComeBackFit) {
  World world(gpu_nodes(4) + "health: {reboot: boot}");
  const JobId job = world.submit("gpus: 8");
  ASSERT_TRUE(world.act([&](control::Cluster& cluster, Instant now) {
    return cluster.reboot({.nodes = world.node_names(), .at_once = 2}, {.admin = true}, now);
  }));
  EXPECT_THAT(drained(world), ElementsAre("n2", "n3")) << "the idle ones first";

  world.report("n2", failing());
  world.reboot("n2");
  world.restart_server();
  for (const std::string& node : world.node_names()) world.connect(node);
  EXPECT_THAT(drained(world), ElementsAre("n2", "n3"));
  world.reboot("n3");
  world.reboot("n4");
  EXPECT_THAT(drained(world), ElementsAre("n1", "n2"));
  EXPECT_FALSE(world.node("n1").node->chore) << "its job still runs";

  world.exit_all(job);
  EXPECT_EQ(world.node("n1").node->chore->kind, Chore::Kind::kReboot);
  world.reboot("n1");
  world.report("n2", {});
  EXPECT_THAT(drained(world), IsEmpty());
}

// Each letter is a job of that user, which fails; a dot is one that succeeds.
bool is_quarantined_by(std::string_view history, const std::string& fields = "gpus: 1") {
  World world(gpu_nodes(1));
  for (const char user : history) {
    world.submit(fields, std::string(1, user));
    while (!world.processes().empty()) world.exit(world.processes()[0], user == '.' ? 0 : 1);
    world.pass(1min);
  }
  return !drained(world).empty();
}

TEST(Quarantine, TakesSeveralUsersFailuresInARow) {
  EXPECT_TRUE(is_quarantined_by("abcabc"));
  EXPECT_FALSE(is_quarantined_by("abcab.abcab"));
  EXPECT_FALSE(is_quarantined_by("aaaaaaaaaaaaaaaaaaaa"));
  EXPECT_FALSE(is_quarantined_by("aaaaaaaaaabc")) << "one user supplies only their part";
  EXPECT_FALSE(is_quarantined_by("abc", "array: 0-9"));
}

TEST(Quarantine, AJobThatFailsOnAnotherNodeTooCountsAgainstNeither) {
  World world(gpu_nodes(2));
  const JobId job = world.submit("gpus: 8, retries: 1");
  world.exit_all(job, 1);
  EXPECT_EQ(world.node("n1").node->strikes.size(), 1);
  ASSERT_TRUE(world.drain("n1"));
  world.pass(1min);
  world.exit_all(job, 1);
  EXPECT_EQ(world.node("n1").node->strikes.size() + world.node("n2").node->strikes.size(), 0);
}

TEST(Quarantine, EndsWithARepairThatSucceeds) {
  World world(gpu_nodes(1) + "health: {repair: fix, quarantine: {failures: 2, users: 2}}");
  for (const char* user : {"ada", "bob"}) world.exit_all(world.submit("gpus: 1", user), 1);
  EXPECT_EQ(world.node("n1").node->drain->reason,
            "quarantined: jobs 1 and 2, of 2 users, have failed here in a row");
  world.report("n1", after_chore(world, "n1", true));
  EXPECT_THAT(drained(world), IsEmpty());
}

TEST(HealthRules, AMistakeIsNamedWithAWayForward) {
  const std::map<std::string, std::string> cases{
      {"health: {checks: [{name: a, command: x}]}", "would never run"},
      {"health: {checks: [{name: a, command: x, every: 1m}, {name: a, command: y, every: 1m}]}",
       "two checks named 'a'"},
      {"health: {max_drained: 120%}", "like 4 or 20%"},
      {"health: {quarantine: {users: 1}}", "at least 2"},
      {"alerts: [{url: 'https://example.org/hook'}]", "needs a `secret`"},
      {"alerts: [{url: 'file:///x', secret: s}]", "must begin with https://"},
      {"alerts: [{command: x, events: [job.faild]}]", "job.failed"},
      {"database: 'mysql://db/x'", "postgresql://"},
      {"checkpoint_root: here", "not an absolute path"}};
  for (const auto& [yaml, expected] : cases) {
    const Result<Config> config = format::parse_config(yaml, "c.yaml");
    ASSERT_FALSE(config) << yaml;
    EXPECT_THAT(to_text(config.error()), HasSubstr(expected));
  }
}

}  // namespace
}  // namespace muster::testing
