#include <gmock/gmock.h>

#include "format/job_rows.h"
#include "slurm/directives.h"
#include "slurm/features.h"
#include "slurm/patterns.h"
#include "slurm/sizing.h"
#include "slurm/values.h"

namespace muster::slurm {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

Result<Layout> layout_of(const std::string& options) {
  const Result<Directives> directives = read_directives("#SBATCH " + options, "script");
  MUSTER_TRY(directives);
  const Result<Size> size = read_size(directives->options);
  MUSTER_TRY(size);
  const api::Site site{.sizes = {{.cpus = kOneCpu * 8, .memory = kGibibyte * 16, .gpus = {4}, .nodes = 5}}};
  return lay_out(*size, site, "");
}

TEST(SlurmSizing, TasksGoOnTheFewestNodesAndEvenly) {
  EXPECT_THAT(layout_of("-n 20")->tasks, ElementsAre(7, 7, 6));
  EXPECT_THAT(layout_of("-n 3 -c 5")->tasks, ElementsAre(1, 1, 1));
  EXPECT_THAT(layout_of("-n 4 --mem-per-cpu 6G")->tasks, ElementsAre(2, 2));
  EXPECT_THAT(layout_of("-N 2-4 -n 6 --gpus-per-task 2")->tasks, ElementsAre(2, 2, 2));
  EXPECT_THAT(layout_of("--gpus 6 --ntasks-per-gpu 2")->tasks, ElementsAre(6, 6));
  EXPECT_THAT(layout_of("-N 3 -n 2")->tasks, ElementsAre(1, 1));
  EXPECT_THAT(layout_of("-N 2 -n 6 --ntasks-per-node 2").error().message, HasSubstr("need 3 nodes"));
}

TEST(SlurmSizing, NamedNodesAreAmongThoseThatItGets) {
  const std::vector<TaskGroup> groups = layout_of("-N 3 -w n4 --gpus 4")->groups;
  ASSERT_EQ(groups.size(), 2);
  EXPECT_THAT(groups[0].placing.on_nodes.names, ElementsAre("n4"));
  EXPECT_EQ(std::pair(groups[0].gpus, groups[1].gpus), std::pair(kOneGpu * 2, kOneGpu * 2));
  EXPECT_TRUE(groups[1].placing.on_nodes.empty());
}

TEST(SlurmDirectives, AnErrorOrAWarningNamesItsLine) {
  EXPECT_THAT(read_directives("#!/bin/sh\n\n#SBATCH --tmp=1G", "s").error().message,
              "s:3: muster can't honour --tmp");
  EXPECT_THAT(read_directives("#!/bin/sh\n\ntrue\n#SBATCH -N2", "s")->warnings,
              ElementsAre(HasSubstr("s:4:")));
  const Given last_wins = read_directives("#SBATCH --mem=1G\n#SBATCH --mem-per-cpu=2G", "s")->options;
  EXPECT_EQ(std::pair(last_wins.has("mem"), last_wins.has("mem-per-cpu")), std::pair(false, true));
}

TEST(SlurmValues, TimesReadAndPrintAsTheManualHasThem) {
  EXPECT_EQ(parse_time_limit("1-2").value(), 26h);
  EXPECT_EQ(parse_time_limit("1:01").value(), 2min);
  EXPECT_EQ(parse_time_limit("0").value(), std::nullopt);
  for (const char* wrong : {"", "1::2", "1-", "1:2:3:4", "1h"})
    EXPECT_FALSE(parse_time_limit(wrong)) << wrong;
  EXPECT_EQ(short_duration(65s), "1:05");
  EXPECT_EQ(short_duration(9h), "9:00:00");
  EXPECT_EQ(long_duration(49h), "2-01:00:00");
  const Instant now{24h * 20000};
  EXPECT_EQ(parse_moment("now+90", now).value(), now + 90s);
  EXPECT_EQ(timestamp(parse_moment("2026-07-01T16:05", now).value()), "2026-07-01T16:05:00");
  EXPECT_GE(parse_moment("teatime", now).value(), now);
}

TEST(SlurmPatterns, NamesStayText) {
  EXPECT_EQ(as_output_path("{a}/%x-%3a%%j%q", "u", true), "{{a}/{name}-{index:3}%j%q");
  EXPECT_EQ(expand_pattern("%x/%x", {{'x', {.text = "../%x"}}}), ".._%x/.._%x");
  EXPECT_EQ(expand_pattern("a\\%j", {{'j', {.text = "1"}}}), "a%j");
}

TEST(SlurmFeatures, LabelsAreRequiredWhereTheyCanSayIt) {
  const std::vector<api::Node> nodes{
      {.name = "a", .labels = {{"ib", "true"}, {"cpu", "milan"}}, .gpu_type = "h100"},
      {.name = "b", .labels = {{"cpu", "milan"}}},
      {.name = "c", .labels = {{"ib", "true"}, {"cpu", "rome"}}}};
  const Meeting both = nodes_meeting("ib&milan", nodes).value();
  EXPECT_FALSE(both.by_name);
  EXPECT_EQ(both.labels, nodes[0].labels);
  const Meeting either = nodes_meeting("(H100|rome)&ib", nodes).value();
  EXPECT_TRUE(either.by_name);
  EXPECT_THAT(either.nodes, ElementsAre("a", "c"));
  for (const char* wrong : {"rome&h100", "(ib", "ib)", "ib&", "ib*2", "genoa"})
    EXPECT_FALSE(nodes_meeting(wrong, nodes)) << wrong;
}

TEST(JobRows, AnyTextSurvivesAndUnknownFieldsAreSkipped) {
  api::RowWriter writer;
  writer.add({.id = 1, .priority = -5, .name = "a\nb", .notes = "k=v=w\x1f"});
  writer.add({.id = 2, .priority = -5});
  const std::string bytes = std::string(
                                "\x9f"
                                "later\0",
                                7) +
                            writer.take();
  std::vector<api::JobRow> rows;
  ASSERT_TRUE(api::read_rows(bytes, [&](const api::JobRow& row) { rows.push_back(row); }));
  ASSERT_EQ(rows.size(), 2);
  EXPECT_EQ(rows[0].name, "a\nb");
  EXPECT_EQ(rows[0].note("k"), "v=w");
  EXPECT_EQ(std::tuple(rows[1].id, rows[1].priority, rows[1].name), std::tuple(2, -5, ""));
}

}  // namespace
}  // namespace muster::slurm
