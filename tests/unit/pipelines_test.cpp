#include <gmock/gmock.h>

#include "cli/pipeline_text.h"
#include "control/workflows.h"
#include "format/dates.h"
#include "format/pipeline_file.h"
#include "model/cron.h"
#include "os/time_zone.h"
#include "world.h"

namespace muster::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

Result<format::PipelineFile> read(const std::string& text, const Environment& overrides = {}) {
  return format::read_pipeline(format::parse_yaml(text, "p.yaml").value(), "p.yaml", overrides);
}

const std::string kTuning = R"(name: tune
defaults: {command: x}
jobs:
- {name: prepare}
- {name: train, after: prepare, matrix: {lr: [1, 2]}}
- {name: score, after: train, matrix: {lr: [1, 2]}}
- {name: alert, after_failure: train}
- {name: page, after: alert}
- {name: report, after_any: score})";

class Pipelines : public ::testing::Test {
 protected:
  Result<JobId> submit(const std::string& text) {
    return world.act([&](control::Cluster& cluster, Instant now) {
      return cluster.submit_pipeline(read(text).value().pipeline, user_named("ada"), now);
    });
  }

  [[nodiscard]] const Pipeline& last() const { return *world.pipelines().rbegin()->second; }

  // Returns their names, in the order in which they ran.
  std::vector<std::string> run_all(const std::string& failing = {}) {
    std::vector<std::string> names;
    while (!world.processes().empty()) {
      const TaskId task = std::ranges::min(world.processes());
      world.exit(task, names.emplace_back(world.job(task.job).name()) == failing ? 1 : 0);
    }
    return names;
  }

  void schedule(const std::string& timing) {
    const format::PipelineFile file =
        read("name: s\njobs: [{name: a, command: x}]\nschedule: {cron: '*/10 * * * *', " + timing + "}")
            .value();
    ASSERT_TRUE(world.act([&](control::Cluster& cluster, Instant now) {
      return cluster.apply_schedule(
          {.owner = {user_named("ada")}, .timing = *file.schedule, .pipeline = file.pipeline}, utc, now);
    }));
  }

  void look_after(Duration time) {
    world.pass(time);
    world.act([&](control::Cluster& cluster, Instant now) {
      cluster.take_turn("s", utc, now);
      return true;
    });
  }

  [[nodiscard]] Duration until_next() const {
    return *world.cluster().workflows().schedules.at("s").next - world.now();
  }

  World world{gpu_nodes(1) + "user_limit: {waiting: 9}"};
  ZoneOffset utc = os::find_time_zone("UTC").value();
};

TEST_F(Pipelines, SkipWhatIsForAFailureThatDoesNotHappen) {
  ASSERT_TRUE(submit(kTuning));
  EXPECT_THAT(run_all(),
              ElementsAre("prepare", "train[lr=1]", "train[lr=2]", "score[lr=1]", "score[lr=2]", "report"));
  EXPECT_EQ(last().final_state(), JobState::kCompleted);
  EXPECT_EQ(std::ranges::count_if(last().members, &PipelineMember::is_skipped), 2);
}

TEST_F(Pipelines, RerunOnlyTheBranchThatFailedAndWhatFollowsFromIt) {
  ASSERT_TRUE(submit(kTuning));
  world.restart_server();
  world.connect("n1");
  EXPECT_THAT(run_all("train[lr=2]"),
              ElementsAre("prepare", "train[lr=1]", "train[lr=2]", "score[lr=1]", "alert", "page", "report"));
  EXPECT_EQ(last().final_state(), JobState::kFailed);
  const Pipeline failed = last();
  const auto rerun = [&](control::Cluster& cluster, Instant now) {
    return cluster.rerun_pipeline(failed, now);
  };
  ASSERT_TRUE(world.act(rerun));
  EXPECT_THAT(world.act(rerun).error().message, HasSubstr("has not ended"));
  EXPECT_THAT(run_all(), ElementsAre("train[lr=2]", "score[lr=2]", "report"));
  EXPECT_EQ(last().final_state(), JobState::kCompleted);
}

TEST_F(Pipelines, AreCancelledAsOneWithoutSettingOffTheirHandlers) {
  const JobId id = submit(kTuning).value();
  world.act([&](control::Cluster& cluster, Instant now) {
    cluster.cancel_pipeline(id, user_named("ada"), now);
    return true;
  });
  EXPECT_THAT(run_all(), ElementsAre("prepare"));
  EXPECT_TRUE(last().end);
  EXPECT_EQ(last().final_state(), JobState::kCancelled);
}

TEST_F(Pipelines, AreSubmittedWholeOrNotAtAll) {
  EXPECT_THAT(submit(kTuning + "\n- {name: huge, gpus: 64}").error().message,
              HasSubstr("job 'huge': the job can never run"));
  EXPECT_THAT(submit(kTuning + "\n- {name: a}\n- {name: b}").error().message,
              HasSubstr("would have 9 jobs waiting"));
  EXPECT_TRUE(world.jobs().empty());
}

TEST_F(Pipelines, AScheduleFiresOnceAcrossARestartAndMakesUpForOneMissedRun) {
  schedule("overlap: allow");
  look_after(until_next());
  world.restart_server();
  look_after(0s);
  EXPECT_EQ(world.pipelines().size(), 1);
  look_after(95min);
  look_after(0s);
  EXPECT_EQ(world.pipelines().size(), 2);
  schedule("overlap: allow, missed: skip");
  look_after(until_next() + 2min);
  EXPECT_EQ(world.pipelines().size(), 2);
  look_after(until_next() + 1h + 5s);
  EXPECT_EQ(world.pipelines().size(), 3);
}

TEST_F(Pipelines, AScheduleKeepsToItsRuleForOverlap) {
  schedule("overlap: skip");
  look_after(until_next());
  look_after(10min);
  EXPECT_EQ(run_all().size(), 1);
  schedule("overlap: queue");
  for (int turn = 0; turn < 3; ++turn) look_after(10min);
  EXPECT_EQ(world.processes().size(), 1);
  EXPECT_EQ(run_all().size(), 2);
  schedule("overlap: replace");
  look_after(10min);
  const JobId replaced = last().id;
  look_after(10min);
  EXPECT_EQ(run_all().size(), 2);
  EXPECT_EQ(world.pipelines().at(replaced)->final_state(), JobState::kCancelled);
}

TEST(PipelineFile, AValueStaysOneWord) {
  const PipelineSpec spec = read(
                                "parameters: {m: small, n: 2}\njobs: [{name: a, gpus: '{{n}}', command: "
                                "[train, '--m={{ m }}', -c, '{{ m }}']}]",
                                {{"m", "x; {{ n }} $(y)"}})
                                .value()
                                .pipeline;
  EXPECT_THAT(spec.jobs[0].spec.groups[0].command.words,
              ElementsAre("train", "--m=x; {{ n }} $(y)", "-c", "x; {{ n }} $(y)"));
  EXPECT_EQ(spec.jobs[0].spec.groups[0].gpus, kOneGpu * 2);
}

TEST(PipelineFile, IsRefusedWithThePlaceOfItsFault) {
  const std::string start = "parameters: {lr: 1}\njobs:\n- {name: a, command: x, after: b}\n";
  for (const auto& [rest, complaint] :
       {std::pair("- {name: b, command: x, after_any: a}",
                  "p.yaml:3: job 'a': it is in a cycle: a waits for b waits for a"),
        {"- {name: bb, command: x}", "p.yaml:3: job 'a': it waits for 'b', which is no job"},
        {"- {name: a, command: x}", "p.yaml:4: job 'a': it is there twice"},
        {"- {name: b, command: [x, '{{ rl }}']}", "p.yaml:4: there is no parameter 'rl'"},
        {"- {name: b, command: 'echo {{ lr }}'}", "p.yaml:4: {{ lr }} would become part of a program's text"},
        {"- {name: b, command: [env, bash, -e, -c, 'echo {{lr}}']}", "p.yaml:4: {{ lr }} would become"},
        {"- {name: b, matrix: {rate: [1]}, command: 'x {{ rates }}'}",
         "p.yaml:4: there is no parameter 'rates'"},
        {"- {name: b, command: x, needs: a}", "p.yaml:4: unknown key 'needs'"},
        {"- {name: b, command: x, matrix: {k: []}}", "p.yaml:4: matrix: 'k' has no values"},
        {"- {name: b, command: x, matrix: {a: &v [1,2,3,4,5,6,7,8], b: *v, c: *v, d: *v}}",
         "p.yaml:4: a pipeline may have up to 2000"},
        {"schedule:\n  cron: 61 * * * *", "p.yaml:5: schedule: '61' is no minute"}})
    EXPECT_THAT(read(start + rest).error().message, HasSubstr(complaint));
}

TEST(PipelineFile, KeepsParametersOutOfTheCodeThatAnInterpreterIsGiven) {
  const auto with = [](const std::string& words) {
    return read("parameters: {x: 1}\njobs: [{name: a, command: [" + words + ", '{{x}}']}]");
  };
  for (const char* words :
       {"bash, -o, errexit, -c", "/bin/sh, -c, --", "bash, -c, -e", "bash, -euo, pipefail, -c",
        "python3, -W, ignore, -c", "perl, -ne", "node, --eval", "timeout, 9, ruby, -e"})
    EXPECT_THAT(with(words).error().message, HasSubstr("part of a program's text")) << words;
  for (const char* words :
       {"bash, -c, 'echo $0'", "python, train.py, -c", "bash, -e", "grep, -c", "./a.sh, -c"})
    EXPECT_TRUE(with(words)) << words;
}

Instant utc_time(const std::string& text) { return format::parse_date(text).value().at; }

TEST(Cron, FiresOnceAcrossAChangeOfTheClocks) {
  const ZoneOffset berlin = os::find_time_zone("Europe/Berlin").value();
  const auto turns = [&](const char* line, const char* from) {
    std::vector all{Cron::parse(line)->next_after(utc_time(from), berlin)};
    while (all.size() < 3) all.push_back(Cron::parse(line)->next_after(all.back(), berlin));
    return all;
  };
  // 02:30 is left out on 28 March 2027, and comes twice on 31 October.
  EXPECT_THAT(
      turns("30 2 * * *", "2027-03-27 00:00"),
      ElementsAre(utc_time("2027-03-27 01:30"), utc_time("2027-03-28 01:00"), utc_time("2027-03-29 00:30")));
  EXPECT_THAT(
      turns("30 2 * * *", "2027-10-30 00:00"),
      ElementsAre(utc_time("2027-10-30 00:30"), utc_time("2027-10-31 00:30"), utc_time("2027-11-01 01:30")));
  EXPECT_THAT(
      turns("30 * * * *", "2027-10-31 00:00"),
      ElementsAre(utc_time("2027-10-31 00:30"), utc_time("2027-10-31 01:30"), utc_time("2027-10-31 02:30")));
}

TEST(Cron, ReadsLinesAsACrontabDoes) {
  const ZoneOffset utc = os::find_time_zone("UTC").value();
  const Instant friday = utc_time("2027-01-01 12:00");
  for (const auto& [line, next] : {std::pair("@daily", "2027-01-02 00:00"),
                                   {"*/20 9-17 * * Mon-FRI", "2027-01-01 12:20"},
                                   {"0 0 * * 7", "2027-01-03 00:00"},
                                   {"0 0 13 * tue", "2027-01-05 00:00"},
                                   {"5 4 29 feb *", "2028-02-29 04:05"}})
    EXPECT_EQ(Cron::parse(line)->next_after(friday, utc), utc_time(next)) << line;
  for (const char* line : {"", "* * * *", "0 0 0 * * *", "0 24 * * *", "*/0 * * * *", "5-1 * * * *",
                           "0 0 30 2 *", "0 0 * * sunday", ", * * * *"})
    EXPECT_FALSE(Cron::parse(line)) << line;
  for (const char* zone : {"", "Mars/Olympus", "../../etc/passwd", "/etc/localtime"})
    EXPECT_FALSE(os::find_time_zone(zone)) << zone;
}

TEST(PipelineText, DrawsTheGraph) {
  const api::Pipeline pipeline{.jobs = {{.name = "prepare", .state = JobState::kCompleted},
                                        {.name = "train", .state = JobState::kFailed, .after = {0}},
                                        {.name = "train", .state = JobState::kRunning, .after = {0}},
                                        {.name = "stats", .after = {0}},
                                        {.name = "report", .after = {3}, .after_any = {1, 2}}}};
  EXPECT_EQ(cli::graph_text(pipeline),
            "  ●   prepare  completed\n  ├─╮\n  ● │ train    1 failed, 1 running\n  │ ● stats    pending\n  "
            "├─╯\n  ●   report   pending  (however train ends)\n");
}

}  // namespace
}  // namespace muster::testing
