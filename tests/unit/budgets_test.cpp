#include <fmt/core.h>
#include <gmock/gmock.h>

#include <random>

#include "format/config_file.h"
#include "format/dates.h"
#include "play.h"
#include "world.h"

namespace muster::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

Instant at(const char* date) { return format::parse_date(date).value().at; }

TEST(Calendar, TermsBeginAndEndAsPeopleExpect) {
  struct Case {
    Term term;
    const char* time;
    const char* start;
    const char* end;
  };
  const std::vector<Case> cases{
      {Term::kDay, "2024-02-29 23:59", "2024-02-29", "2024-03-01"},
      {Term::kWeek, "2023-01-01 12:00", "2022-12-26", "2023-01-02"},
      {Term::kWeek, "2023-01-02 00:00", "2023-01-02", "2023-01-09"},
      {Term::kMonth, "2023-12-31 12:00", "2023-12-01", "2024-01-01"},
      {Term::kQuarter, "2024-06-30 12:00", "2024-04-01", "2024-07-01"},
      {Term::kYear, "2024-01-01 00:00", "2024-01-01", "2025-01-01"},
  };
  for (const auto& c : cases) {
    EXPECT_EQ(date_text(term_start(c.term, at(c.time))), c.start);
    EXPECT_EQ(date_text(term_end(c.term, at(c.time))), c.end);
  }
}

TEST(Budgets, ASpentOneStopsNewStartsUntilItsNextTermAndNothingThatRuns) {
  const Play play(gpu_nodes(2) + R"(
queues: [{name: lab, queues: [{name: a}]}, {name: b}]
budgets: [{queue: lab, gpu_hours: 8, per: day}]
jobs:
- {name: first, queue: a, gpus: 4, runtime: 3h}
- {name: just-in-time, queue: a, gpus: 0.001, runtime: 1s, submit: 1h59m}
- {name: late, queue: a, gpus: 1, runtime: 1h, submit: 2h}
- {name: no-gpus, queue: a, runtime: 1h, submit: 2h}
- {name: elsewhere, queue: b, gpus: 1, runtime: 1h, submit: 2h})");
  EXPECT_EQ(play.end("first"), 3h);
  EXPECT_EQ(play.start("just-in-time"), 119min);
  EXPECT_EQ(play.start("late"), 24h);
  EXPECT_EQ(play.start("no-gpus"), 2h);
  EXPECT_EQ(play.start("elsewhere"), 2h);
}

TEST(Budgets, TheReasonAndTheEstimateSaySoAndNoAdviceIsGiven) {
  const Play play(gpu_nodes(1) + R"(
currency: EUR
prices: {gpus: 1, gpus.H100: 2.5, cpus: 0.0125}
budgets: [{user: ada, cost: 20, per: week}]
until: 2h
jobs:
- {name: first, user: ada, gpus: 8, cpus: 8, runtime: 1h}
- {name: next, user: ada, gpus: 8, time: 1h, runtime: 1h})");
  EXPECT_EQ(play.reason("next").code, ReasonCode::kQuota);
  EXPECT_THAT(play.reason("next").text,
              HasSubstr("ada has spent their budget of 20.00 EUR a week, so the job can't"));
  EXPECT_EQ(play.job("next").estimated_start, at("1970-01-05"));
  EXPECT_TRUE(play.job("next").advice.empty());
}

TEST(Budgets, ThoseWhoAreServedLastYieldToEveryQueueAndEvictNobody) {
  const Play play(gpu_nodes(1) + R"(
queues: [{name: rich, guarantee: {gpus: 8}, weight: 100, priority_preemption: true}, {name: poor}]
budgets: [{queue: rich, gpu_hours: 1, when_spent: serve_last}]
jobs:
- {name: spender, queue: rich, gpus: 8, runtime: 1h}
- {name: demoted, queue: rich, gpus: 8, runtime: 1h, submit: 1m}
- {name: borrower, queue: poor, gpus: 8, runtime: 1h, submit: 30m}
- {name: urgent, queue: rich, gpus: 8, runtime: 1h, submit: 90m, priority: 5}
- {name: later, queue: poor, gpus: 8, runtime: 1h, submit: 100m})");
  EXPECT_THAT(play.order(), ElementsAre("spender", "borrower", "later", "urgent", "demoted"));
  EXPECT_TRUE(play.evicted().empty());
}

TEST(Budgets, EachUserHasTheirOwnUnlessOneIsNamedForThem) {
  World world(gpu_nodes(3) +
              "budgets: [{each_user: true, gpu_hours: 4, warn_at: 80%}, {user: cat, gpu_hours: 100}]");
  for (const char* user : {"ada", "cat"}) world.submit("gpus: 4", user);
  world.pass(50min);
  EXPECT_THAT(world.budget_news(), ElementsAre("ada has spent 80% of their budget of 4 GPU hours a month"));
  EXPECT_THAT(world.cluster().warnings(world.job(world.submit("gpus: 1, hold: true"))),
              ElementsAre(HasSubstr("83%")));
  world.pass(10min);
  EXPECT_EQ(world.budget_news().size(), 2);

  const JobId array = world.submit("gpus: 1, array: 1-3");
  EXPECT_EQ(world.reason(array).detail, ReasonDetail::kBudget);
  EXPECT_EQ(world.state(world.submit("gpus: 1", "bob")), JobState::kRunning);
  EXPECT_EQ(world.state(world.submit("gpus: 1", "cat")), JobState::kRunning);
  world.restart_server();
  for (const std::string& node : world.node_names()) world.connect(node);
  EXPECT_EQ(world.reason(array).detail, ReasonDetail::kBudget);
  ASSERT_TRUE(world.reconfigure(gpu_nodes(3) + "budgets: [{each_user: true, gpu_hours: 40}]"));
  EXPECT_EQ(world.job(array).array->running, 3);
  EXPECT_EQ(world.budget_news().size(), 3) << "a restart repeats the last";
}

TEST(Budgets, AJobForWhichOthersAreStoppingStillStarts) {
  const Play play(gpu_nodes(2) + R"(
queues: [{name: a, guarantee: {gpus: 16}}, {name: b}]
budgets: [{queue: a, gpu_hours: 8.4, per: day}]
jobs:
- {name: spender, queue: a, gpus: 8, runtime: 3h}
- {name: victim, queue: b, gpus: 8, runtime: 3h, grace: 5m}
- {name: claimant, queue: a, gpus: 8, runtime: 1h, submit: 1h})");
  EXPECT_EQ(play.start("claimant"), 65min);
}

TEST(Budgets, AModelWithoutAPriceIsNotHeldBackButIsPointedOut) {
  World world(gpu_nodes(1) + "- {names: t1, cpus: 8, memory: 64G, gpus: 't4:1'}\n" +
              "prices: {gpus.h100: 3, gpus.t5: 1}\nbudgets: [{cost: 1}]");
  world.submit("gpus: 1, gpu_type: h100");
  world.pass(1h);
  EXPECT_EQ(world.state(world.submit("gpus: 1")), JobState::kPending);
  EXPECT_EQ(world.state(world.submit("gpus: 1, gpu_type: t4")), JobState::kRunning);
  EXPECT_THAT(world.cluster().doubts(),
              ElementsAre(HasSubstr("gpus.t5 has a price"), HasSubstr("gpus.t4 has no price")));
}

TEST(Budgets, RenamingAQueueRefundsNothingToThoseAboveItAndAnIdleBudgetSetsNoTimer) {
  const auto with_leaf = [](const char* leaf) {
    return gpu_nodes(1) + fmt::format("queues: [{{name: lab, queues: [{{name: {}}}]}}]\n", leaf) +
           "budgets: [{queue: lab, gpu_hours: 9, per: day}]";
  };
  World world(with_leaf("a"));
  const JobId job = world.submit("gpus: 8");
  world.pass(1h);
  world.exit_all(job);
  ASSERT_TRUE(world.reconfigure(with_leaf("b")));
  EXPECT_DOUBLE_EQ(world.cluster().budgets(world.now()).at(0).spent, 8);
  world.pass(2h);
  EXPECT_EQ(world.cluster().next_timer(), std::nullopt);
  world.pass(24h);
  EXPECT_EQ(world.cluster().budgets(world.now()).at(0).state, BudgetState::kOpen);
}

TEST(Budgets, ANewOneCountsFromTheStartOfItsTerm) {
  World world(gpu_nodes(1));
  const JobId job = world.submit("gpus: 8");
  world.pass(1h);
  world.exit_all(job);
  ASSERT_TRUE(world.reconfigure(gpu_nodes(1) + "budgets: [{gpu_hours: 8}]"));
  EXPECT_THAT(world.budget_news(), ElementsAre("the cluster has spent its budget of 8 GPU hours a month"));
  EXPECT_EQ(world.state(world.submit("gpus: 1")), JobState::kPending);
}

double gpu_hours_between(const World& world, Instant since, Instant until) {
  double sum = 0;
  for (const auto& [id, job] : world.jobs()) {
    for (const Attempt& attempt : job.attempts) {
      const Duration held = std::min(attempt.end.value_or(until), until) - std::max(attempt.start, since);
      for (const Task& task : attempt.tasks)
        sum += static_cast<double>(task.gpu_amount().count * std::max<Duration>(held, 0s).count()) / 3.6e9;
    }
  }
  return sum;
}

void do_something(World& world, std::mt19937& random) {
  constexpr std::array kSizes{"0.25", "1", "8", "16"};
  const auto roll = random() % 10;
  if (roll < 3) world.submit(fmt::format("gpus: {}, priority: {}", kSizes.at(random() % 4), roll));
  if (roll >= 3 && roll < 6 && !world.processes().empty())
    world.exit(world.processes()[random() % world.processes().size()]);
  // Victims go at once, since one for which they are stopping may start on a spent budget.
  const auto is_stopping = [&](const TaskId& task) { return world.stops().contains(task); };
  for (std::vector tasks = world.processes(); std::ranges::any_of(tasks, is_stopping);
       tasks = world.processes())
    world.exit(*std::ranges::find_if(tasks, is_stopping));
  if (roll >= 6) world.pass(Duration(random() % 20'000'000));
  if (roll == 9) {
    world.restart_server();
    for (const std::string& node : world.node_names()) world.connect(node);
  }
}

TEST(Budgets, WhatIsSpentIsTheSumOfTheAttemptsWhateverHappens) {
  for (unsigned seed = 0; seed < seeds(10); ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    World world(gpu_nodes(2) + "queues: [{name: q, priority_preemption: true}]\n" +
                "budgets: [{gpu_hours: 150, per: day}, {queue: q, gpu_hours: 1e6, per: week}]");
    for (int step = 0; step < 120; ++step) {
      do_something(world, random);
      for (const BudgetStatus& budget : world.cluster().budgets(world.now()))
        ASSERT_NEAR(budget.spent, gpu_hours_between(world, budget.since, world.now()), 1e-9);
    }
    for (const auto& [id, job] : world.jobs()) {
      for (const Attempt& attempt : job.attempts)
        EXPECT_LT(gpu_hours_between(world, term_start(Term::kDay, attempt.start), attempt.start), 150);
    }
  }
}

TEST(Budgets, AFaultyOneIsRefused) {
  for (const auto& [yaml, complaint] : {
           std::pair("budgets: [{queue: nowhere, gpu_hours: 1}]", "there is no queue 'nowhere'"),
           {"budgets: [{user: ada}]", "needs either gpu_hours or cost"},
           {"budgets: [{cost: 5}]", "nothing has a price"},
           {"budgets: [{gpu_hours: -1}]", "must be from a millionth"},
           {"budgets: [{gpu_hours: 1, per: moth}]", "did you mean 'month'"},
           {"budgets: [{gpu_hours: 1, warn_at: 120}]", "from 1 to 100"},
           {"prices: {h100: 2}", "gpus.MODEL"},
           {"prices: {gpus: -2}", "is not from 0"},
       })
    EXPECT_THAT(to_text(format::parse_config(yaml, "test").error()), HasSubstr(complaint));
}

}  // namespace
}  // namespace muster::testing
