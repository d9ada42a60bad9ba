#include <fmt/core.h>
#include <gmock/gmock.h>

#include <array>
#include <numeric>
#include <random>

#include "format/dates.h"
#include "format/grid_forecasts.h"
#include "model/text.h"
#include "play.h"
#include "world.h"

namespace muster::testing {
namespace {

using ::testing::DoubleNear;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Optional;

const std::string kCleanAtThree = "carbon: {hourly: [400, 400, 300, 100, 100, 300, 50, 400, 400, 400]}\n";

TEST(Deferral, AJobWaitsForTheBestWindowThatMeetsItsDeadline) {
  const Play play(gpu_nodes(8) + kCleanAtThree + R"(
power_price: {hourly: [0.3, -0.1, 0.2, 0.3]}
jobs:
- {name: long, gpus: 8, time: 2h, runtime: 2h, deadline: 10h, optimize: carbon}
- {name: short, gpus: 8, time: 1h, runtime: 1h, deadline: 10h, optimize: carbon}
- {name: hurried, gpus: 8, time: 1h, runtime: 1h, deadline: 3h30m, optimize: carbon}
- {name: no-slack, gpus: 8, time: 1h, runtime: 1h, deadline: 1h, optimize: carbon}
- {name: thrifty, gpus: 8, time: 1h, runtime: 1h, deadline: 10h, optimize: cost}
- {name: indifferent, gpus: 8, time: 1h, runtime: 1h, deadline: 10h}
- {name: already-best, gpus: 8, time: 1h, runtime: 1h, deadline: 3h, optimize: carbon, submit: 3h})");
  EXPECT_EQ(play.start("long"), 3h);
  EXPECT_EQ(play.start("short"), 6h);
  EXPECT_EQ(play.start("hurried"), 150min);
  EXPECT_EQ(play.start("no-slack"), 0h);
  EXPECT_EQ(play.start("thrifty"), 1h);
  EXPECT_EQ(play.start("indifferent"), 0h);
  EXPECT_EQ(play.start("already-best"), 3h);
}

TEST(Deferral, TheReasonSaysUntilWhenAndWhatThatSaves) {
  const Play play(
      gpu_nodes(1) + kCleanAtThree +
      "until: 1h\njobs: [{name: job, gpus: 8, time: 2h, runtime: 2h, deadline: 10h, optimize: carbon}]");
  EXPECT_EQ(play.reason("job").code, ReasonCode::kDeferred);
  EXPECT_THAT(play.reason("job").text,
              HasSubstr("deferred for 2h, until power is cleanest: 100 g/kWh instead of "
                        "400, which saves 75%, about 2.4 kg of CO2"));
  EXPECT_EQ(play.job("job").estimated_start, Instant{3h});
  EXPECT_THAT(play.job("job").estimated_carbon_kg, Optional(DoubleNear(0.8, 1e-9)));
}

TEST(Deferral, JobsDoNotAllWaitForAWindowThatHoldsOnlyOne) {
  const Play play(gpu_nodes(1) + kCleanAtThree + "jobs:\n" +
                  many(6, "job", "gpus: 8, time: 1h, runtime: 1h, deadline: 7h, optimize: carbon"));
  for (const api::Job& job : play.schedule().jobs) EXPECT_LE(job.end, Instant{7h}) << job.name;
  EXPECT_THAT(play.schedule().tolls.carbon_kg, Optional(DoubleNear(4 * 1.25, 1e-9)));
}

TEST(Deferral, NorForOneThatTheirQueuesLimitWouldNotLetThemShare) {
  const Play play(gpu_nodes(8) + kCleanAtThree + "queues: [{name: lab, limit: {gpus: 8}}]\njobs:\n" +
                  many(6, "job", "gpus: 8, time: 1h, runtime: 1h, deadline: 7h, optimize: carbon"));
  for (const api::Job& job : play.schedule().jobs) EXPECT_LE(job.end, Instant{7h}) << job.name;
}

TEST(Deferral, NoneWaitsForAWindowThatOtherWorkWillFill) {
  const Play play(gpu_nodes(1) + kCleanAtThree + R"(
jobs:
- {name: half, gpus: 4, time: 9h, runtime: 9h}
- {name: flexible, gpus: 4, time: 1h, runtime: 1h, deadline: 8h, optimize: carbon}
- {name: rest, gpus: 4, time: 7h, runtime: 7h, submit: 1h, begin: 7200})");
  EXPECT_LE(play.end("flexible"), 8h);
}

TEST(Deferral, OneThatIsBestOffNowLeavesTheRoomToOneWithLessChoice) {
  const Play play(gpu_nodes(1) + R"(
carbon: {hourly: [100, 100, 50, 400, 400, 400, 400, 400, 400, 400]}
jobs:
- {name: tight, gpus: 8, time: 1h, runtime: 1h, deadline: 3h, optimize: carbon}
- {name: loose, gpus: 8, time: 3h, runtime: 3h, deadline: 9h, optimize: carbon, submit: 10m})");
  EXPECT_LE(play.end("tight"), 3h);
  EXPECT_LE(play.end("loose"), 9h);
}

TEST(Deferral, NoSavingCostsTheDeadlineOfAJobThatIsKnown) {
  for (unsigned seed = 0; seed < seeds(12); ++seed) {
    std::mt19937 random(seed);
    std::vector<std::string> grams(64);
    for (std::string& value : grams) value = std::to_string(random() % 500);
    std::string scenario =
        gpu_nodes(2) + fmt::format("carbon: {{hourly: [{}]}}\njobs:\n", joined(grams, ", "));
    // Run one after another, each would end three hours early.
    std::array<unsigned, 2> busy_until{};
    for (int number = 0; number < 12; ++number) {
      const unsigned length = 1 + (random() % 6);
      const unsigned end = *std::ranges::min_element(busy_until) += length;
      scenario += fmt::format(
          "- {{name: j{0}, gpus: 8, time: {1}h, runtime: {1}h, deadline: {2}h, optimize: carbon}}\n", number,
          length, end + 3);
    }
    const Play play(scenario);
    for (const api::Job& job : play.schedule().jobs) EXPECT_LE(job.end, job.deadline) << scenario;
  }
}

TEST(Deferral, AJobWithoutALimitEndsTheWaitOnlyOnceItHasRunLong) {
  const auto beside = [](const char* runtime) {
    return Play(gpu_nodes(1) + kCleanAtThree +
                fmt::format(R"(
jobs:
- {{name: flexible, gpus: 8, time: 1h, runtime: 1h, deadline: 7h, optimize: carbon}}
- {{name: newcomer, gpus: 1, runtime: {}, submit: 1m}}
- {{name: latecomer, gpus: 1, runtime: 9h, submit: 5h}})",
                            runtime));
  };
  EXPECT_EQ(beside("1m").start("newcomer"), 1min);
  EXPECT_GE(beside("1m").start("flexible"), 3h);
  EXPECT_EQ(beside("330m").start("flexible"), 331min) << "it is in line before the latecomer";
}

TEST(Deferral, OnARoomyClusterEachJobGetsTheBestWindowThatThereIs) {
  for (unsigned seed = 0; seed < seeds(8); ++seed) {
    std::mt19937 random(seed);
    std::vector<int> grams(48);
    std::vector<std::string> texts(grams.size());
    for (int& value : grams) value = static_cast<int>(random() % 500);
    std::ranges::transform(grams, texts.begin(), [](int value) { return std::to_string(value); });
    std::string scenario =
        gpu_nodes(2) + fmt::format("carbon: {{hourly: [{}]}}\njobs:\n", joined(texts, ", "));
    double least = 0;
    for (int number = 0; number < 16; ++number) {
      const auto [submit, length, slack] = std::tuple(random() % 20, 1 + (random() % 6), random() % 20);
      scenario += fmt::format(
          "- {{name: j{0}, gpus: 1, submit: {1}h, time: {2}h, runtime: {2}h, deadline: {3}h, optimize: "
          "carbon}}\n",
          number, submit, length, length + slack);
      int best = INT_MAX;
      for (auto start = submit; start <= submit + slack; ++start) {
        const std::span window = std::span(grams).subspan(start, length);
        best = std::min(best, std::reduce(window.begin(), window.end()));
      }
      least += best * 0.5 / 1000;
    }
    EXPECT_THAT(Play(scenario).schedule().tolls.carbon_kg, Optional(DoubleNear(least, 1e-6))) << scenario;
  }
}

class ForecastTest : public ::testing::Test {
 protected:
  void forecast(std::vector<double> grams, Duration good_for = 6h) {
    world.act([&](control::Cluster& cluster, Instant now) {
      cluster.set_forecast(
          Optimize::kCarbon,
          {.series = Series::hourly(grams).shifted(now.time_since_epoch()), .good_until = now + good_for});
      return 0;
    });
  }
  JobId submit() { return world.submit("gpus: 8, time: 1h, deadline: 24h, optimize: carbon"); }

  World world{gpu_nodes(1) + "carbon: {file: /forecast.csv}"};
};

TEST_F(ForecastTest, AMissingOneHoldsNoJob) { EXPECT_EQ(world.state(submit()), JobState::kRunning); }

TEST_F(ForecastTest, OneThatGoesStaleLetsGoOfItsJobs) {
  forecast({400, 400, 400, 400, 100}, 2h);
  const JobId job = submit();
  world.pass(2h - 1s);
  EXPECT_EQ(world.state(job), JobState::kPending);
  world.pass(1s);
  EXPECT_EQ(world.state(job), JobState::kRunning);
}

TEST_F(ForecastTest, ANewOneChangesThePlan) {
  forecast({400, 400, 400, 400, 100});
  const JobId job = submit();
  world.pass(1h);
  forecast({400, 50, 400, 100});
  world.pass(1h);
  EXPECT_EQ(world.job(job).attempts.at(0).start, world.now());
}

TEST_F(ForecastTest, ItsOwnerMayStopWaiting) {
  forecast({400, 100});
  const JobId job = submit();
  ASSERT_TRUE(world.update({job}, {.optimize = Optimize::kNone}));
  EXPECT_EQ(world.state(job), JobState::kRunning);
}

TEST_F(ForecastTest, AnArrayIsDeferredAsOneWithTimeForAllItsWaves) {
  forecast({400, 400, 300, 300, 300, 100, 100});
  const JobId array = world.submit("gpus: 8, time: 1h, deadline: 6h, optimize: carbon, array: 1-3");
  EXPECT_EQ(world.job(array).deferral->until, world.now() + 3h);
}

TEST_F(ForecastTest, ADeadlineThatMakesNoSenseIsRefused) {
  EXPECT_THAT(world.try_submit("optimize: carbon, time: 1h").error().message, HasSubstr("needs a deadline"));
  EXPECT_THAT(world.try_submit("deadline: 1h").error().message, HasSubstr("needs `time`"));
  EXPECT_THAT(world.try_submit("deadline: 1h, time: 2h").error().message,
              HasSubstr("shorter than the time limit"));
}

Instant at(const char* date) { return format::parse_date(date).value().at; }

// For each hour from the start of 2026-03-01, with -1 where it is not known.
std::vector<double> hours_of(const Series& series, int count) {
  std::vector<double> values(count);
  for (Instant from = at("2026-03-01"); double& value : values) {
    value = std::round(series.mean(from, from + 1h).value_or(-1) * 1000) / 1000;
    from += 1h;
  }
  return values;
}

Result<Series> sheet(const std::string& text, GridSource source = {}, Optimize aim = Optimize::kCarbon) {
  source.file = "grid.csv";
  return format::parse_grid_sheet(text, source, aim);
}

TEST(GridFiles, ShortGapsAreBridgedAndLongOnesStayUnknown) {
  const Series series = sheet(
                            "time,g\n2026-03-01 00:00,100\n2026-03-01 01:00,\n2026-03-01 02:00,300\n"
                            "2026-03-01 03:00,null\n2026-03-01 04:00,-999\n2026-03-01 08:00,50\n")
                            .value();
  EXPECT_THAT(hours_of(series, 10), ElementsAre(100, 200, 300, -1, -1, -1, -1, -1, 50, -1));
}

TEST(GridFiles, AsPeopleSaveThemTheySayTheSame) {
  for (const char* text : {
           "time,value\n2026-03-01T00:00:00Z,100.5\n2026-03-01T01:00:00Z,200\n",
           "\xEF\xBB\xBFTime;Value\r\n2026-03-01 01:00;200\r\n2026-03-01 00:00;100,5\r\n\r\n",
           "# exported\nvalue\tDatetime (UTC)\n100.5\t2026-03-01T01:00+01:00\n200\t2026-03-01T02:00+01:00",
           "zone,time,value,remarks\nDE,2026-03-01 00:00,100.5,estimated\nDE,2026-03-01 01:00,200,\n",
           "timestamp,kgCO2eq/kWh\n1772323200,0.1005\n1772326800,0.2\n1772326800,0.2\n",
       })
    EXPECT_THAT(hours_of(sheet(text).value(), 2), ElementsAre(100.5, 200)) << text;
}

TEST(GridFiles, UnitsAreConverted) {
  const auto factor = [](const char* unit, Optimize aim) {
    return format::grid_unit_factor(unit, aim).value();
  };
  EXPECT_DOUBLE_EQ(factor("gCO2eq/kWh", Optimize::kCarbon), 1);
  EXPECT_DOUBLE_EQ(factor("kg/MWh", Optimize::kCarbon), 1);
  EXPECT_DOUBLE_EQ(factor("tCO2/MWh", Optimize::kCarbon), 1000);
  EXPECT_DOUBLE_EQ(factor("lbs_co2_per_mwh", Optimize::kCarbon), 0.45359237);
  EXPECT_DOUBLE_EQ(factor("kilograms per MWh", Optimize::kCarbon), 1);
  EXPECT_FALSE(format::grid_unit_factor("stone/MWh", Optimize::kCarbon));
  EXPECT_DOUBLE_EQ(factor("EUR/MWh", Optimize::kCost), 0.001);
  EXPECT_DOUBLE_EQ(factor("ct/kWh", Optimize::kCost), 0.01);
  EXPECT_THAT(hours_of(sheet("time,EUR/MWh\n2026-03-01 00:00,-20\n", {}, Optimize::kCost).value(), 1),
              ElementsAre(-0.02));
}

TEST(GridFiles, AFaultIsNamedWithItsPlace) {
  const auto refusal = [](const std::string& text, const GridSource& source = {}) {
    return to_text(sheet(text, source).error());
  };
  EXPECT_THAT(refusal(""), HasSubstr("grid.csv: it has no row of titles"));
  EXPECT_THAT(refusal("time,g\n2026-03-01 00:00,\n"), HasSubstr("it has no values"));
  EXPECT_THAT(refusal("time,g\n2026-03-01 00:00,1\nnoon,2\n"), HasSubstr("line 3"));
  EXPECT_THAT(refusal("time,g\n2026-03-01 00:00,1\n2026-03-01 00:00,2\n"),
              HasSubstr("another value for that time"));
  EXPECT_THAT(refusal("time,north,south\n2026-03-01 00:00,1,2\n"), HasSubstr("choose a `column`"));
  EXPECT_THAT(refusal("time,north,south\n2026-03-01 00:00,1,2\n", {.column = "nort"}), HasSubstr("north"));
  EXPECT_THAT(refusal("time,g\n2026-03-01 00:00,1\n", {.unit = "g/BTU"}), HasSubstr("not a unit"));
}

TEST(GridServices, EachOnesAnswerIsRead) {
  const format::GridAnswer maps = format::parse_grid_answer(GridService::kElectricityMaps, R"({"zone": "DE",
    "updatedAt": "2026-02-28T23:40:00.000Z", "forecast": [
    {"carbonIntensity": 100, "datetime": "2026-03-01T00:00:00.000Z"},
    {"carbonIntensity": null, "datetime": "2026-03-01T01:00:00.000Z"},
    {"carbonIntensity": 200, "datetime": "2026-03-01T02:00:00.000Z"}]})")
                                      .value();
  EXPECT_THAT(hours_of(maps.series, 4), ElementsAre(100, 150, 200, -1));
  EXPECT_EQ(maps.made, at("2026-02-28 23:40"));

  const format::GridAnswer marginal = format::parse_grid_answer(GridService::kWattTime, R"({"data": [
    {"point_time": "2026-03-01T00:00:00+00:00", "value": 500}, {"point_time": "2026-03-01T00:30:00+00:00", "value": 1500}],
    "meta": {"units": "lbs_co2_per_mwh", "generated_at": "2026-03-01T00:00:00+00:00"}})")
                                          .value();
  EXPECT_THAT(hours_of(marginal.series, 1), ElementsAre(453.592));
  EXPECT_EQ(marginal.made, at("2026-03-01"));

  const std::string half_hours =
      R"([{"from": "2026-03-01T00:00Z", "intensity": {"forecast": 90, "actual": 100}},
    {"from": "2026-03-01T00:30Z", "intensity": {"forecast": 200, "actual": null}}])";
  for (const std::string& data : {half_hours, R"({"regionid": 13, "data": )" + half_hours + "}"}) {
    const Result<format::GridAnswer> british =
        format::parse_grid_answer(GridService::kBritishGrid, R"({"data": )" + data + "}");
    EXPECT_THAT(hours_of(british.value().series, 2), ElementsAre(150, -1));
  }
}

TEST(GridServices, AnAnswerThatIsNoForecastIsRefused) {
  for (const char* answer :
       {"", "<html>", "[]", R"({"error": "no"})", R"({"data": []})", R"({"data": [1, {}]})"})
    EXPECT_FALSE(format::parse_grid_answer(GridService::kWattTime, answer)) << answer;
}

}  // namespace
}  // namespace muster::testing
