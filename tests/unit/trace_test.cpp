#include "sim/trace.h"

#include <gmock/gmock.h>

#include "format/dates.h"
#include "sim/openb.h"
#include "sim/simulator.h"
#include "world.h"

namespace muster::sim {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

// Each job as its submission, its run time and its GPUs.
using Rows = std::vector<std::tuple<Duration, Duration, std::int64_t>>;

Rows rows_of(const Trace& trace) {
  Rows rows;
  for (const TraceJob& job : trace.jobs)
    rows.emplace_back(job.submit, job.runtime, whole_gpus(job.gpus).count);
  return rows;
}

Trace read(std::string_view text) {
  const Result<Trace> trace = read_trace(text, "t");
  EXPECT_TRUE(trace) << to_text(trace.error());
  return trace.value_or(Trace{});
}

std::string refusal(std::string_view text) { return to_text(read_trace(text, "t").error()); }

TEST(Traces, GiveTheSameHoweverASpreadsheetSavedThem) {
  for (const char* text : {
           "submit,runtime,gpus\n2026-03-02 08:00:00,1500.5,8\n2026-03-14 09:00:00,60,1\n",
           "\xEF\xBB\xBFSubmit;RUNTIME;Gpus\r\n02.03.2026 08:00;1.500,5;8\r\n14.03.2026 09:00;60;1\r\n",
           "Jobs in March,,\n,,\ngpus,submit,runtime\n8,3/2/2026 8:00 AM,\"1,500.50\"\n,,\n1,3/14/2026 9:00 "
           "AM,60.00",
           "submit\truntime\tgpus\r2 Mar 2026 08:00\t0:25:00.5\t8.0\r14 Mar 2026 09:00\t1m\t1\r",
           "sep=;\n submit ; runtime ; gpus ;\n2026-03-02T09:00+01:00; 1500,5 ;8;\n2026-03-14T09:00Z;60;1;\n",
           "submit,runtime,gpus\n100,1500.5,8\n1040500,60,1\n",
       }) {
    SCOPED_TRACE(text);
    const Trace trace = read(text);
    EXPECT_EQ(rows_of(trace), (Rows{{0s, 1500500ms, 8}, {(24h * 12) + 1h, 60s, 1}}));
    EXPECT_THAT(trace.left_out, IsEmpty());
  }
}

TEST(Traces, AreNeverGuessedAt) {
  EXPECT_THAT(refusal("submit,runtime,gpus\n01/02/2026,60,1\n"),
              AllOf(HasSubstr("t:2:"), HasSubstr("day or its month first")));
  EXPECT_THAT(refusal("submit;runtime;gpus\n0;60;1\n5;1,500;1\n"),
              AllOf(HasSubstr("t:3:"), HasSubstr("1,500")));
  EXPECT_THAT(refusal("submit,runtime,gpus\n0,soon,1\n"), AllOf(HasSubstr("t:2:"), HasSubstr("soon")));
  EXPECT_THAT(refusal("submit;runtime;gpus\n46083,25;60;1\n46084,75;60;1\n"),
              HasSubstr("a spreadsheet's dates"));
  EXPECT_THAT(refusal("JobID|JobName|AllocCPUS|State\n1|a|4|COMPLETED\n"),
              HasSubstr("sacct, but lacks submit and elapsed"));
  EXPECT_THAT(refusal("JobID|Submit|Elapsed|AllocTRES\n1|2026-03-01|00:01:00|billing=8,cpu=8,gr"),
              HasSubstr("cut short"));
  EXPECT_THAT(read("submit,runtime,gpus,timelimit\n0,1,1,1h\n").notes, ElementsAre(HasSubstr("'timelimit'")));
  EXPECT_THAT(refusal("when,how_long\n0,60\n"), HasSubstr("no format that muster knows"));
  EXPECT_THAT(refusal("submit,runtime,gpus\n"), HasSubstr("no jobs"));
  EXPECT_THAT(refusal(std::string("\x1f\x8b\x08\x00 cut short", 14)), HasSubstr("gzip"));
}

TEST(Traces, CountTheRowsThatCannotBeUsed) {
  const Trace trace = read("submit,runtime,gpus\n0,60,1\n0,-5,1\n0,60,half\n,60,1\n0,60,1,stray\n9,-1,2\n");
  EXPECT_EQ(trace.jobs.size(), 1);
  EXPECT_EQ(trace.left_out.size(), 4);
  EXPECT_EQ(trace.left_out.at("unreadable runtime").rows, 2);
  EXPECT_EQ(trace.left_out.at("unreadable runtime").first_line, 3);
}

TEST(Traces, FromSacctKeepJobsAndLeaveOutTheirSteps) {
  const Trace trace = read(
      "JobID|JobName|User|Account|Partition|Submit|Start|Elapsed|Timelimit|AllocTRES\n"
      "7|a|b|ada|vision|gpu|2026-03-01T10:00:00|2026-03-01T10:05:00|1-02:00:00|2-00:00:00|"
      "billing=8,cpu=32,gres/gpu:h100=16,gres/gpu=16,mem=200G,node=2\n"
      "7.batch|batch||vision||2026-03-01T10:05:00|2026-03-01T10:05:00|1-02:00:00||cpu=16,node=1\n"
      "8|never|bob|x|gpu|2026-03-01T10:01:00|None|00:00:00|UNLIMITED|\n"
      "9_1|\"cpu|bob|x|cpu|2026-03-01T10:02:00|2026-03-01T10:02:00|00:10:00|Partition_Limit|cpu=4,mem=4000M,"
      "node=1\n");
  ASSERT_EQ(rows_of(trace), (Rows{{0s, 26h, 16}, {2min, 10min, 0}}));
  const TraceJob& gang = trace.jobs[0];
  EXPECT_EQ(std::tie(gang.name, gang.gpu_type.at(0), gang.nodes, gang.time, gang.wait),
            std::tuple("a|b", "h100", 2, 48h, 5min));
  EXPECT_THAT(gang.queues, ElementsAre("vision", "gpu"));
  EXPECT_EQ(trace.jobs[1].time, std::nullopt);
  EXPECT_EQ(trace.left_out.size(), 2);

  EXPECT_THAT(read("JobID|Submit|Elapsed|NCPUS\n1|2019-03-01|00:01:00|8\n").notes,
              ElementsAre(HasSubstr("none of its jobs has GPUs")));
}

TEST(Traces, OfPublicArchivesAreRecognised) {
  const Trace swf = read(
      "; MaxProcs: 100\n  1  10 5 300 4 -1 -1 4 600 -1 1 3 3 -1 -1 -1 -1 -1\n"
      "  2  20 5  -1 4 -1 -1 4 600 -1 0 3 3 -1 -1 -1 -1 -1\n");
  ASSERT_EQ(rows_of(swf), (Rows{{0s, 300s, 0}}));
  EXPECT_EQ(std::tie(swf.jobs[0].cpus, swf.jobs[0].time), std::tuple(kOneCpu * 4, 600s));
  EXPECT_EQ(swf.left_out.size(), 1);

  EXPECT_EQ(rows_of(read("timestamp,duration,num_gpus,cluster\n2017-10-03 08:00:00,90.0,2,x\n")),
            (Rows{{0s, 90s, 2}}));
  const Trace helios = read("submit_time,duration_s,num_chips,walltime_limit_s\n0,70,8,70\n5000000,9,1,9\n");
  EXPECT_EQ(rows_of(helios), (Rows{{0s, 70s, 8}, {5s, 9s, 1}}));
  EXPECT_EQ(helios.jobs[0].time, std::nullopt) << "its limit is a copy of the true run time";
}

TEST(Traces, AreFittedToTheClusterAndSayHow) {
  Scenario scenario = parse_scenario(testing::gpu_nodes(4) + "trace_defaults: {checkpoint: 1h}", "c").value();
  const auto changes = add_trace(scenario, read("submit,runtime,gpus,time,gpu_type\n0,2h,11,1h,v100\n"));
  const JobSpec& spec = scenario.jobs.at(0).spec;
  EXPECT_EQ(std::tie(spec.groups[0].gpus, spec.groups[0].nodes, spec.time, spec.checkpoint),
            std::tuple(kOneGpu * 12, 2, 2h, 1h));
  EXPECT_EQ(changes.size(), 3);
}

TEST(Scenarios, NameTheLineOfAMistake) {
  for (const auto& [rest, problem] :
       {std::pair("jobs:\n- {name: a}", "runtime"),
        {"jobs:\n- {name: a, runtime: 1h, after: [b]}", "no job is named 'b'"},
        {"events:\n- {at: 1m, node: m1, action: fail}", "did you mean 'n1'"},
        {"events:\n- {at: 1m, node: n1, action: fial}", "did you mean 'fail'"}}) {
    EXPECT_THAT(to_text(parse_scenario(testing::gpu_nodes(1) + rest, "s.yaml").error()),
                AllOf(HasSubstr("s.yaml:4"), HasSubstr(problem)));
  }
}

TEST(Dates, ThatDoNotExistAreRefused) {
  for (const char* text : {"2026-02-30", "2026-13-01", "2026-03-01 24:00", "2026-03", "yesterday", ""})
    EXPECT_FALSE(format::parse_date(text)) << text;
  EXPECT_EQ(format::parse_date("1970-01-02 12:30 AM")->at, Instant{24h + 30min});
}

TEST(Traces, OpenbHasNodesAndPodsWithOrWithoutTimes) {
  Scenario cluster =
      read_openb_nodes("sn;cpu_milli;memory_mib;gpu;model\r\nn0;8000;4096;1;T4\r\nn1;8000;4096;0;\r\n", "t")
          ->value();
  EXPECT_EQ(cluster.config.nodes.at(0).declared.gpus->type, "t4");
  EXPECT_EQ(
      read_openb_nodes("sn,cpu_milli,memory_mib,gpu,model\nn0,1,1,1,T4\nn0,1,1,1,T4", "t")->error().message,
      "t:3: node n0 is listed twice");

  const Trace timed = read(
      "name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec,creation_time,deletion_time,scheduled_time\n"
      "a,500,64,1,460,T4|P100|T4,100,400,150\nb,500,64,2,1000,,200,200,\n");
  const TraceJob& pod = timed.jobs.at(0);
  EXPECT_EQ(std::tie(pod.gpus, pod.runtime, pod.gpu_type),
            std::tuple(MilliGpus{460}, 250s, std::vector<std::string>{"t4", "p100"}));
  EXPECT_EQ(timed.left_out.at("no run time").first_line, 3);

  add_trace(
      cluster,
      read("name,cpu_milli,memory_mib,num_gpu,gpu_milli\na,500,0,1,600\nb,500,64,1,600\nc,500,64,1,400\n"));
  std::vector<JobState> states;
  const Schedule schedule = simulate(cluster).value();
  std::ranges::transform(schedule.jobs, std::back_inserter(states), &api::Job::state);
  EXPECT_EQ(states, (std::vector{JobState::kRunning, JobState::kCancelled, JobState::kRunning}));
}

}  // namespace
}  // namespace muster::sim
