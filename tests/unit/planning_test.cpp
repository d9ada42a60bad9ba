#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "format/config_file.h"
#include "sim/capacity.h"
#include "sim/declared_nodes.h"
#include "sim/summary.h"
#include "sim/whatif.h"

namespace muster::sim {
namespace {

using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

constexpr Instant kDawn{24h * 20'000};

// Jobs of 8 GPUs as the store would give them. Times count from kDawn.
class History {
 public:
  struct Run {
    Duration start;
    std::optional<Duration> end;
    Outcome outcome = Outcome::kCompleted;
  };

  // It has ended if its last run was not cut short.
  JobId add(Duration submit, const std::vector<Run>& runs, JobSpec spec = {}) {
    spec.name = "job";
    if (spec.queue.empty()) spec.queue = "a";
    spec.groups = {{.nodes = 1, .gpus = kOneGpu * 8}};
    Job job{.id = JobId{jobs_.size() + 1},
            .spec = std::make_shared<const JobSpec>(std::move(spec)),
            .owner = {.name = "ada"},
            .submit = kDawn + submit};
    for (const Run& run : runs) {
      Attempt& attempt = job.attempts.emplace_back(Attempt{.start = kDawn + run.start, .tasks = {{}}});
      for (int index = 0; index < 8; ++index) attempt.tasks[0].gpus.insert(index);
      job.state = run.end ? JobState::kPending : JobState::kRunning;
      if (!run.end) continue;
      attempt.end = kDawn + *run.end;
      attempt.outcome = run.outcome;
      if (run.outcome != Outcome::kCompleted) continue;
      job.state = JobState::kCompleted;
      job.end = attempt.end;
    }
    return jobs_.emplace_back(std::make_shared<const Job>(std::move(job)))->id;
  }

  [[nodiscard]] std::vector<PastJob> within(Period period) const {
    PastBuilder past(period, /*keeps_whole_jobs=*/true);
    for (const JobPtr& job : jobs_) past.add(job, /*counts=*/true);
    return std::move(past).finish();
  }

  [[nodiscard]] api::Capacity capacity(Duration since, Duration until) const {
    const Period period{.since = kDawn + since, .until = kDawn + until};
    return capacity_of(within(period), period);
  }

  [[nodiscard]] api::WhatIf what_if(Duration since, Duration until, const std::string& other) const {
    return what_if(since, until, Supposition{.config = config(other)});
  }

  [[nodiscard]] api::WhatIf what_if(Duration since, Duration until, Supposition supposition,
                                    std::vector<Rental> rentals = {}) const {
    const Period period{.since = kDawn + since, .until = kDawn + until};
    return sim::what_if({period, config(""), within(period), std::move(rentals)}, std::move(supposition))
        .value();
  }

  static Config config(const std::string& text) {
    const std::string node = "nodes: [{names: n1, cpus: 8, memory: 8G, gpus: 'h100:8'}]\n";
    const std::string queues = "queues: [{name: a}, {name: b}]\n";
    const Config parsed =
        format::parse_config(
            (text.contains("nodes") ? "" : node) + (text.contains("queues") ? "" : queues) + text, "config")
            .value();
    return with_all_nodes(parsed, parsed, {}).value();
  }

 private:
  std::vector<JobPtr> jobs_;
};

// One server, with exponential gaps and lengths.
History single_server(Duration gap, Duration length, int jobs) {
  std::mt19937_64 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  const auto draw = [&](Duration mean) {
    return Duration{
        1 + std::llround(std::exponential_distribution<>(1)(random) * static_cast<double>(mean.count()))};
  };
  History history;
  Duration arrival{};
  Duration free{};
  for (int job = 0; job < jobs; ++job) {
    arrival += draw(gap);
    const Duration start = std::max(arrival, free);
    free = start + draw(length);
    history.add(arrival, {{.start = start, .end = free}});
  }
  return history;
}

TEST(Capacity, FindsWhatTheoryGivesForOneServerAtHalfLoad) {
  const api::Capacity report = single_server(2min, 1min, 20'000).capacity(10h, 600h);
  EXPECT_NEAR(report.system.arrivals_per_hour, 30, 1);
  EXPECT_NEAR(report.system.mean_time, 120, 10);
  EXPECT_NEAR(report.system.mean_jobs, 1, 0.1);
  EXPECT_NEAR(report.line.mean_jobs, 0.5, 0.1);
  for (const api::Flow& flow : {report.line, report.system}) {
    EXPECT_NEAR(flow.error.value(), 0, 0.01);
    EXPECT_THAT(flow.unsteady, IsEmpty());
  }
}

TEST(Capacity, SaysThatAGrowingBacklogPredictsNothing) {
  const api::Flow line = single_server(1min, 2min, 2000).capacity(0h, 24h).line;
  EXPECT_THAT(line.unsteady, Contains(HasSubstr("it went from 0 to")));
  EXPECT_GT(line.at_end, 500);
}

TEST(Capacity, MeasuresEachTermOnItsOwnAtTheEdgesOfThePeriod) {
  History history;
  history.add(0h, {{.start = 2h, .end = 3h}});  // There at the start.
  history.add(2h, {{.start = 3h, .end = 4h, .outcome = Outcome::kPreempted}, {.start = 6h}});
  history.add(9h, {});
  const api::Capacity report = history.capacity(1h, 11h);
  EXPECT_EQ(std::tuple(report.system.at_start, report.system.arrivals, report.system.departures,
                       report.system.at_end),
            std::tuple(1, 2, 1, 2));
  EXPECT_DOUBLE_EQ(report.system.mean_time, seconds(3h));
  EXPECT_DOUBLE_EQ(report.system.mean_jobs, (2 + 9 + 2) / 10.0);
  EXPECT_EQ(std::pair(report.line.arrivals, report.line.departures), std::pair(3L, 3L));
  EXPECT_DOUBLE_EQ(report.line.mean_time, seconds(2h + 1h + 2h) / 3);
  EXPECT_DOUBLE_EQ(report.line.mean_gpus, 8 * (1 + 1 + 2 + 2) / 10.0);
}

TEST(Past, AJobJoinsTheLineOnlyWhenNothingElseHoldsItBack) {
  History history;
  const JobId first = history.add(0h, {{.start = 0h, .end = 2h}});
  history.add(0h, {{.start = 3h, .end = 4h}}, {.after = {{.id = first}}});
  history.add(0h, {{.start = 6h, .end = 7h}}, {.begin = kDawn + 5h});
  const JobId held = history.add(0h, {{.start = 8h}}, {.hold = true});
  history.add(0h, {}, {.after = {{.id = held}}});
  history.add(0h, {}, {.hold = true});
  std::vector<std::pair<Duration, bool>> found;
  for (const PastJob& job : history.within({.since = kDawn, .until = kDawn + 9h}))
    found.emplace_back(job.ready - kDawn, job.is_wait_known);
  EXPECT_EQ(found, (decltype(found){{0h, true}, {2h, true}, {5h, true}, {8h, false}}));
}

TEST(WhatIf, ReplaysAHistoryExactlyUnderTheRulesThatMadeItEvenFromItsMiddle) {
  const History history = single_server(70s, 1min, 500);
  for (const Duration since : {0h, 3h}) {
    const api::WhatIf report = history.what_if(since, 8h, "");
    EXPECT_GT(report.real.mean_wait, 60);
    EXPECT_EQ(report.fidelity.matching, 1);
    EXPECT_LT(report.fidelity.mean_error, 0.01);
    EXPECT_NEAR(report.present.gpu_utilization, report.real.gpu_utilization, 1e-6);
    EXPECT_EQ(report.queues.at(0).sooner + report.queues.at(0).later, 0);
  }
}

TEST(WhatIf, ShowsWhoGainsAndWhoLoses) {
  History history;
  history.add(0h, {{.start = 0h, .end = 4h}}, {.grace = 0s});
  history.add(1h, {{.start = 4h, .end = 5h}}, {.queue = "b"});
  history.add(290min, {{.start = 5h, .end = 6h}});
  const api::WhatIf report = history.what_if(0h, 10h, "queues: [{name: a}, {name: b, guarantee: {gpus: 8}}]");
  // b takes its guarantee at once, and a starts over at 2h.
  EXPECT_EQ(report.other.preemptions, 1);
  const auto summary = [](const api::Fortune& each) {
    return std::tuple(each.name, each.other_wait - each.present_wait, each.sooner, each.later);
  };
  EXPECT_EQ(summary(report.queues.at(0)), std::tuple("b", -seconds(3h), 1, 0));
  EXPECT_EQ(summary(report.queues.at(1)), std::tuple("a", seconds(1h) / 2, 0, 1));
}

TEST(WhatIf, DoesNotRepeatWorkThatWasThrownAwayAndOwnsUpToTheDifference) {
  History history;
  history.add(0h, {{.start = 0h, .end = 3h, .outcome = Outcome::kNodeFailed}, {.start = 3h, .end = 4h}});
  history.add(2h, {{.start = 4h, .end = 5h}});
  const api::WhatIf report = history.what_if(0h, 10h, "");
  EXPECT_EQ(std::pair(report.real.gpu_hours, report.present.gpu_hours), std::pair(40.0, 16.0));
  EXPECT_EQ(std::pair(report.fidelity.matching, report.fidelity.mean_error), std::pair(0.5, seconds(1h)));
}

TEST(WhatIf, FollowsNewDefaultsAndSaysWhomTheyCutOff) {
  History history;
  history.add(0h, {{.start = 0h, .end = 4h}}, {.grace = 30s});
  history.add(1h, {{.start = 4h, .end = 5h}});
  const api::WhatIf report = history.what_if(0h, 10h, "queues: [{name: a, max_time: 2h, grace: 10m}]");
  EXPECT_EQ(report.other.p95_wait, seconds(70min));
  EXPECT_THAT(report.notes, Contains(HasSubstr("with the change, 1 job would time out; the first is 1")));
}

TEST(WhatIf, GivesUpWhenItIsNoLongerWanted) {
  const Period period{.since = kDawn, .until = kDawn + 1h};
  EXPECT_FALSE(what_if({period, History::config(""), single_server(1min, 1min, 9).within(period)},
                       {History::config("")}, [](std::size_t, std::size_t) { return false; }));
}

Supposition::Peer peer(const std::string& text) {
  return {
      .name = "east",
      .scenario = parse_scenario("nodes: [{names: e1, cpus: 8, memory: 8G, gpus: 'h100:8'}]\n" + text, "east")
                      .value()};
}

TEST(WhatIf, SendsAJobToAPeerThatStartsItSoonerAndAddsWhatThatCharges) {
  History history;
  history.add(0h, {{.start = 0h, .end = 4h}}, {.time = 4h});
  history.add(1h, {{.start = 4h, .end = 5h}}, {.time = 1h});
  const auto beside = [&](const std::string& east) {
    return history.what_if(
        0h, 10h, {.config = History::config("currency: USD\nprices: {gpus: 1}"), .peers = {peer(east)}});
  };
  // The peer's own job is on nobody's bill here, and is over at 2h.
  const std::string busy = "prices: {gpus: 3}\njobs: [{name: own, gpus: 8, time: 2h, runtime: 2h}]\n";
  const api::WhatIf report = beside(busy + "currency: USD");
  EXPECT_EQ(std::pair(report.present.p95_wait, report.other.p95_wait), std::pair(seconds(3h), seconds(1h)));
  EXPECT_EQ(std::pair(report.other.sent_to_peers, report.peers.at(0).jobs), std::pair(1L, 1L));
  EXPECT_EQ(std::pair(report.peers[0].cost, report.other.cost),
            std::pair(std::optional(24.0), std::optional(56.0)));
  EXPECT_EQ(std::pair(report.other.gpu_hours, report.other.gpu_utilization), std::pair(40.0, 0.4));

  const api::WhatIf abroad = beside(busy + "currency: EUR");
  EXPECT_EQ(std::pair(abroad.peers.at(0).cost.value(), abroad.other.cost.has_value()),
            std::pair(24.0, false));
  EXPECT_THAT(abroad.notes, Contains(HasSubstr("east has no prices in this cluster's currency")));
}

TEST(WhatIf, KeepsHomeWhatWasThereAlreadyAndWhatCouldNotHaveLeft) {
  History history;
  history.add(0h, {{.start = 0h, .end = 4h}}, {.time = 4h});
  history.add(0h, {{.start = 4h, .end = 5h}}, {.time = 1h});
  history.add(2h, {{.start = 5h, .end = 6h}}, {.time = 1h, .interactive = true});
  history.add(3h, {{.start = 6h, .end = 7h}}, {.time = 1h});
  const api::WhatIf report =
      history.what_if(1h, 10h, {.config = History::config(""), .peers = {peer("first_job_id: 5000")}});
  EXPECT_EQ(report.other.sent_to_peers, 1);
  EXPECT_EQ(report.other.mean_wait, seconds(3h) / 2);
}

TEST(WhatIf, ShowsWhatJobsWouldSaveByWaitingForCleanPower) {
  History history;
  history.add(0h, {{.start = 0h, .end = 1h}}, {.time = 1h});
  history.add(4h, {{.start = 4h, .end = 5h}});  // Without a limit, it can have no deadline.
  const Config config = History::config("carbon: {hourly: [400, 400, 100, 400, 400, 400, 400, 400]}");
  const api::WhatIf at_once = history.what_if(0h, 8h, Supposition{.config = config});
  const api::WhatIf report =
      history.what_if(0h, 8h, {.config = config, .opt_in = {.deadline = 4h, .optimize = Optimize::kCarbon}});
  EXPECT_NEAR(*report.other.carbon_kg / *at_once.other.carbon_kg, 500.0 / 800, 0.01);
  EXPECT_THAT(report.notes, Contains("with the change, 1 of 2 jobs opt in"));
}

TEST(WhatIf, DoesNotPassWorkThatIsPutOffBeyondThePeriodForASaving) {
  History history;
  history.add(0h, {{.start = 0h, .end = 1h}}, {.time = 1h});
  const Config config = History::config("currency: EUR\ncarbon: {hourly: [400, 400, 400, 100, 400]}");
  const api::WhatIf report =
      history.what_if(0h, 2h, {.config = config, .opt_in = {.deadline = 5h, .optimize = Optimize::kCarbon}});
  EXPECT_THAT(report.notes, Contains(HasSubstr("100% fewer GPU hours fall within the period")));
  EXPECT_EQ(report.other.currency, "EUR");
  EXPECT_NE(report.real.currency, "EUR");
}

TEST(WhatIf, UsesSpotMachinesOnlyForJobsThatAreSupposedToOptIn) {
  History history;
  history.add(0h, {{.start = 0h, .end = 4h}});
  history.add(1h, {{.start = 4h, .end = 5h}});
  const Config config = History::config(
      "nodes: [{names: n1, cpus: 8, memory: 8G, gpus: 'h100:8'}]\n"
      "pools: [{name: p, cpus: 8, memory: 8G, gpus: 'h100:8', max_nodes: 1, spot: true, price: 6,"
      " boot_time: 10m, wait: 0s, idle: 20m}]");
  EXPECT_EQ(history.what_if(0h, 10h, Supposition{.config = config}).other.pool_bill, 0);
  const api::WhatIf report = history.what_if(0h, 10h, {.config = config, .opt_in = {.spot = true}});
  EXPECT_NEAR(report.other.p95_wait, seconds(10min), 1);
  EXPECT_NEAR(*report.other.pool_bill, 9, 0.01);
}

TEST(WhatIf, BillsOnlyThePartOfARealRentalThatIsInThePeriod) {
  History history;
  history.add(2h, {{.start = 2h, .end = 3h}});
  const api::WhatIf report = history.what_if(1h, 5h, {.config = History::config("")},
                                             {{.from = kDawn, .until = kDawn + 2h, .price = 10},
                                              {.from = kDawn + 3h, .until = Instant::max(), .price = 1}});
  EXPECT_EQ(report.real.pool_bill, 12);
}

TEST(WhatIf, TakesNodesFromTheirAgentsUnlessTheFileSaysOtherwise) {
  std::vector<NodePtr> nodes;
  for (const char* name : {"listed", "plain", "relabelled"})
    nodes.push_back(std::make_shared<const Node>(
        Node{.name = name,
             .report = {.hardware = {.cpus = kOneCpu, .memory = kGibibyte}, .labels = {{"rack", "r1"}}}}));
  const Config present =
      format::parse_config("nodes: [{names: listed, labels: {rack: r9}}]", "present").value();
  const auto racks_under = [&](const char* text) {
    std::map<std::string, std::string> racks;
    Config other = with_all_nodes(format::parse_config(text, "other").value(), present, nodes).value();
    for (NodeEntry& entry : other.nodes) racks[entry.names.names[0]] = entry.declared.labels["rack"];
    return racks;
  };
  EXPECT_EQ(racks_under("").at("listed"), "r9");
  EXPECT_FALSE(
      with_all_nodes(format::parse_config("nodes: [{names: new}]", "other").value(), present, nodes));
  EXPECT_EQ(
      racks_under("nodes: [{names: relabelled, labels: {rack: r2}}, {names: new, cpus: 1, memory: 1G}]"),
      (std::map<std::string, std::string>{{"new", ""}, {"plain", "r1"}, {"relabelled", "r2"}}));
}

}  // namespace
}  // namespace muster::sim
