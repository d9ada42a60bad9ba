// Choosing among clusters, and hearing from clouds.
#include <gmock/gmock.h>

#include "agent/notice_watch.h"
#include "format/dates.h"
#include "sim/federating.h"

namespace muster {
namespace {

using ::testing::ElementsAre;

std::vector<std::string> ranked(const JobSpec& spec) {
  std::vector<Bid> bids{{.cluster = "home", .wait = 2h, .cost = 50, .currency = "EUR", .carbon_kg = 9},
                        {.cluster = "refusing", .refusal = Error{.message = "no"}},
                        {.cluster = "unsure"},
                        {.cluster = "clean", .wait = 5h, .cost = 40, .currency = "EUR", .carbon_kg = 1},
                        {.cluster = "abroad", .wait = 2h, .cost = 1, .currency = "USD", .carbon_kg = 5},
                        {.cluster = "idle", .wait = 0s, .cost = 90, .currency = "EUR", .carbon_kg = 7}};
  rank_bids(bids, spec);
  std::vector<std::string> names(bids.size());
  std::ranges::transform(bids, names.begin(), &Bid::cluster);
  return names;
}

JobSpec optimizing(Optimize aim, Duration deadline) {
  JobSpec spec;
  spec.time = 1h;
  spec.deadline = deadline;
  spec.optimize = aim;
  return spec;
}

TEST(Bids, TheEarliestStartWinsAndATieStaysAtHome) {
  EXPECT_THAT(ranked({}), ElementsAre("idle", "home", "abroad", "clean", "unsure", "refusing"));
}

TEST(Bids, AJobThatOptimizesTakesTheBestThatMeetsItsDeadline) {
  EXPECT_EQ(ranked(optimizing(Optimize::kCarbon, 6h)).front(), "clean");
  EXPECT_EQ(ranked(optimizing(Optimize::kCarbon, 5h)).front(), "abroad");
  EXPECT_EQ(ranked(optimizing(Optimize::kCost, 5h)).front(), "home") << "another currency can't be compared";
}

TEST(Bids, InASimulationEachJobGoesToTheEarliestStartUnlessItIsTied) {
  const auto cluster = [](const std::string& jobs) {
    return sim::parse_scenario("nodes: [{names: n1, cpus: 8, memory: 8G, gpus: 'h100:8'}]\njobs:\n" + jobs,
                               "test")
        .value();
  };
  sim::Scenario home = cluster(R"(
- {name: a, gpus: 8, time: 3h, runtime: 3h}
- {name: b, gpus: 8, time: 1h, runtime: 1h}
- {name: c, gpus: 8, time: 2h, runtime: 2h}
- {name: d, gpus: 8, time: 2h, runtime: 2h, submit: 1m}
- {name: too-wide, gpus: 16, runtime: 1h, submit: 2m}
- {name: named, gpus: 8, time: 1h, runtime: 1h, submit: 3m}
- {name: naming, gpus: 8, time: 1h, runtime: 1h, submit: 3m, after: [named]})");
  sim::Scenario east = cluster("- {name: a, gpus: 8, time: 90m, runtime: 90m}");
  sim::Scenario west = cluster("- {name: late, gpus: 8, time: 1h, runtime: 1h, submit: 9h}");
  const std::vector<sim::Berth> berths = sim::route_jobs(std::array{&home, &east, &west}, "h:").value();
  EXPECT_EQ(std::ranges::count(berths, 0U, &sim::Berth::cluster), 4);
  EXPECT_EQ(std::pair(berths[1].cluster, berths[1].index), std::pair(2UL, 1UL));
  const auto names = [](const sim::Scenario& scenario) {
    std::string all;
    for (const sim::ScenarioJob& job : scenario.jobs) all += job.spec.name + " ";
    return all;
  };
  EXPECT_EQ(names(home), "a too-wide named naming ");
  EXPECT_EQ(names(east), "a h:d ");
  EXPECT_EQ(names(west), "late h:b h:c ");
}

TEST(Notices, EachCloudsIsReadAndNothingElseIsTakenForOne) {
  const Instant now{1000s};
  const Instant noon = format::parse_date("2026-03-01 12:00").value().at;
  const auto azure = [](const std::string& type, const std::string& machine, const std::string& not_before) {
    return R"({"Events": [{"EventType": ")" + type + R"(", "Resources": ["other", ")" + machine +
           R"("], "NotBefore": ")" + not_before + "\"}]}";
  };
  struct Case {
    Cloud cloud;
    std::string answer;
    std::optional<Instant> at;
  };
  const std::vector<Case> cases{
      {Cloud::kAws, R"({"action": "terminate", "time": "2026-03-01T12:00:00Z"})", noon},
      {Cloud::kAws, R"({"action": "stop", "time": "soon"})", now + 30s},
      {Cloud::kAws, "<html>a proxy's page</html>", std::nullopt},
      {Cloud::kGcp, "TRUE\n", now + 30s},
      {Cloud::kGcp, "FALSE", std::nullopt},
      {Cloud::kAzure, azure("Preempt", "me", "Sun, 01 Mar 2026 12:00:00 GMT"), noon},
      {Cloud::kAzure, azure("Preempt", "me", ""), now + 30s},
      {Cloud::kAzure, azure("Preempt", "a neighbour", ""), std::nullopt},
      {Cloud::kAzure, azure("Freeze", "me", ""), std::nullopt},
      {Cloud::kAzure, R"({"Events": []})", std::nullopt}};
  for (const Case& each : cases)
    EXPECT_EQ(agent::reclaim_in(each.cloud, each.answer, "me", now), each.at) << each.answer;
}

}  // namespace
}  // namespace muster
