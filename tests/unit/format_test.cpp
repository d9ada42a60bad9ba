#include <gmock/gmock.h>

#include "format/config_file.h"
#include "format/ranges.h"
#include "format/records.h"
#include "format/units.h"
#include "model/output_path.h"

namespace muster::format {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

template <class T>
std::string problem(const Result<T>& result) {
  return result ? "none" : to_text(result.error());
}

Result<JobSpec> job_file(std::string_view text) {
  const Result<Value> document = parse_yaml(text, "job.yaml");
  MUSTER_TRY(document);
  JobSpec spec;
  MUSTER_TRY(decode(Reader(Reader::From::kPerson, "job.yaml"), *document, spec));
  MUSTER_TRY(validate(spec));
  return spec;
}

TEST(Units, SizesAreBinaryHoweverTheyAreSpelt) {
  for (const char* text : {"512G", "512GB", "512Gi", "512GiB", "512g", " 512 GB ", "0.5T", "524288M"}) {
    EXPECT_EQ(parse_size(text).value(), kGibibyte * 512) << text;
  }
  for (const char* text : {"", "G", "-1G", "12X", "1e9G", "512", "99999999999999999999G", "1,5G"}) {
    EXPECT_FALSE(parse_size(text)) << text;
  }
}

TEST(Units, DurationsCarryAUnit) {
  for (const char* text : {"90m", "1h30m", "1.5h", "5400s", "1h 30m"})
    EXPECT_EQ(parse_duration(text).value(), 90min) << text;
  for (const char* text : {"", "90", "-1s", "1y", "h", "99999999999999d"})
    EXPECT_FALSE(parse_duration(text)) << text;
}

TEST(Units, SignalsAndJobs) {
  for (const char* text : {"TERM", "SIGTERM", "term", "15"})
    EXPECT_EQ(parse_signal(text).value(), Signal::kTerminate) << text;
  EXPECT_EQ(parse_job_ref("12_3").value(), (JobRef{JobId{12}, 3}));
  for (const char* text : {"0", "-1", "12_", "_3", "1_2_3", "abc"}) EXPECT_FALSE(parse_job_ref(text)) << text;
}

TEST(Ranges, HostLists) {
  EXPECT_THAT(parse_host_list("n[08-10],login").value(), ElementsAre("n08", "n09", "n10", "login"));
  EXPECT_THAT(parse_host_list("r[0-1]b[1,3]").value(), ElementsAre("r0b1", "r0b3", "r1b1", "r1b3"));
  for (const char* text : {"n[3-1]", "n[1-", "n[a]", "n[1-999999999]", "a[1-999]b[1-999]", "../x"}) {
    EXPECT_FALSE(parse_host_list(text)) << text;
  }
}

TEST(Ranges, Arrays) {
  const ArraySpec array = parse_array("7,10-20:5%2").value();
  EXPECT_EQ(array.size(), 4);
  EXPECT_EQ(array.index_at(2), 15);
  EXPECT_EQ(array.position_of(20), 3);
  EXPECT_FALSE(array.position_of(11));
  EXPECT_EQ(array.most_running, 2);
  for (const char* text : {"", "5-1", "1-3,2", "1-5%0", "1-5:0", "0-1000000"})
    EXPECT_FALSE(parse_array(text)) << text;
}

TEST(OutputPath, FillsInTheJobAndNeverAddsAFolder) {
  const OutputPathValues values{
      .task = {JobId{9}, 2, 1}, .array = JobId{5}, .index = 3, .name = "../up", .node = "n1"};
  EXPECT_EQ(expand_output_path("{array}_{index}/{id}.{attempt}.{rank}@{node}", values), "5_3/9.2.1@n1");
  EXPECT_FALSE(expand_output_path("{name}", values).value().contains('/'));
  EXPECT_THAT(problem(expand_output_path("{rnak}", values)), HasSubstr("rank"));
}

TEST(JobFile, AnUnknownKeyNamesItselfItsLineAndTheNearest) {
  EXPECT_EQ(problem(job_file("command: [a]\n\ngpu_typ: h100\n")),
            "job.yaml:3: unknown key 'gpu_typ'; did you mean 'gpu_type'?");
}

TEST(JobFile, EveryProblemIsNamedAtOnce) {
  EXPECT_THAT(
      problem(job_file("command: [a]\ntime: 90\nmemory: lots\nretires: 1\n")),
      AllOf(HasSubstr("3 problems"), HasSubstr(":2: time"), HasSubstr(":3: memory"), HasSubstr("'retries'")));
}

TEST(JobFile, MistakesAreRefusedWithTheirCause) {
  for (const auto& [text, cause] : {std::pair("gpus: 1", "nothing to run"),
                                    {"command: a\nscript: b", "both a command and a script"},
                                    {"command: a\ngpus: 3\nnodes: 2", "can't be split evenly"},
                                    {"command: a\ngpus: 1\ngpus: 2", "given twice"},
                                    {"command: a\ngroups: [{command: b}]", "belongs in each of them"},
                                    {"command: a\nenv: {'A=B': c}", "not a valid name"},
                                    {"command: [a\n", "job.yaml:"},
                                    {"command: a\n---\ncommand: b", "document"},
                                    {"- command: a", "expected keys with values"}}) {
    EXPECT_THAT(problem(job_file(text)), HasSubstr(cause)) << text;
  }
}

TEST(JobFile, TextStaysText) {
  const JobSpec spec = job_file("name: 007\ncommand: [echo, no, 1.10, 0x10]\nenv: {A: 010, B: yes}").value();
  EXPECT_EQ(spec.name, "007");
  EXPECT_THAT(spec.groups[0].command.words, ElementsAre("echo", "no", "1.10", "0x10"));
  EXPECT_EQ(spec.env.get(), (Environment{{"A", "010"}, {"B", "yes"}}));
}

TEST(JobFile, AByteOrderMarkAndCrlfMakeNoDifference) {
  const auto understood = [](std::string_view text) {
    return to_json(job_file(text).value(), JsonWriter::Style::kExact);
  };
  EXPECT_EQ(understood("\xEF\xBB\xBFname: a\r\nscript: |\r\n  #!/bin/sh\r\n  true\r\n"),
            understood("name: a\nscript: |\n  #!/bin/sh\n  true\n"));
}

TEST(JobFile, LinesMayEndInCrAlone) {
  EXPECT_EQ(job_file("# a job\rname: a\rcommand: b\r").value().name, "a");
  EXPECT_EQ(plain_text("#!/bin/sh\rtrue\r"), "#!/bin/sh\ntrue\n");
  EXPECT_EQ(plain_text("printf 'a\rb'\n"), "printf 'a\rb'\n");
}

TEST(Records, WhatMusterWroteIsReadBackBeyondTheLimitsOnInput) {
  JobSpec spec{.groups = std::vector<TaskGroup>(10, {.command = {std::vector<std::string>(100'000)}})};
  ASSERT_TRUE(validate(spec));
  EXPECT_TRUE(from_json<JobSpec>(to_json(spec, JsonWriter::Style::kExact)));
  const TaskEnd century{.cpu_ms = Duration(24h * 36'500).count()};
  EXPECT_EQ(from_json<TaskEnd>(to_json(century, JsonWriter::Style::kExact)).value().cpu_ms, century.cpu_ms);
}

TEST(Documents, BombsAreRefused) {
  std::string aliases = "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n";
  for (char level = '1'; level <= '9'; ++level) {
    const std::string below{'*', 'a', static_cast<char>(level - 1), ','};
    aliases += std::string{'a', level, ':', ' ', '&', 'a', level, ' ', '['};
    for (int copies = 0; copies < 10; ++copies) aliases += below;
    aliases += "]\n";
  }
  EXPECT_EQ(parse_yaml(aliases, "f").error().code, ErrorCode::kTooLarge);
  EXPECT_FALSE(parse_yaml(std::string(100'000, '['), "f"));
  EXPECT_FALSE(parse_json(std::string(100'000, '[')));
}

TEST(Json, PublicTextIsAlwaysValidUtf8) {
  EXPECT_EQ(to_json(std::string("é\xFF\"\n\x01"), JsonWriter::Style::kPublic),
            "\"é\xEF\xBF\xBD\\\"\\n\\u0001\"");
}

TEST(Json, ALaterVersionsFieldsAreSkipped) {
  EXPECT_EQ(from_json<Drain>(R"({"by": "ada", "new": [1]})").value().by, "ada");
}

TEST(Config, AnEmptyFileGivesTheDefaults) {
  const Config config = parse_config("# nothing\n", "c.yaml").value();
  EXPECT_EQ(config.queues.at(0).name, "default");
  EXPECT_EQ(config.keep_ended, 24h * 30);
}

TEST(Config, MistakesAreRefusedWithTheirLine) {
  for (const auto& [text, cause] :
       {std::pair("nodes:\n- names: n[1-2]\n- names: n2",
                  "c.yaml:3: nodes: node n2 is already listed on line 2"),
        {"nodes:\n- cpus: 2", "'names' is missing"},
        {"nodes:\n- names: a\n  gpus: 8", "c.yaml:3: gpus"},
        {"nodes:\n- names: a\n  gpus: h100:2\n  gpu_links: [[0, 2]]", "names GPU 2"},
        {"queues: [{name: a}, {name: a}]", "two queues"},
        {"listen: 7420", "not an address"},
        {"ports: 9-1", "c.yaml:1: ports"}}) {
    EXPECT_THAT(problem(parse_config(text, "c.yaml")), HasSubstr(cause)) << text;
  }
}

}  // namespace
}  // namespace muster::format
