#include <gmock/gmock.h>

#include "cli/commands.h"
#include "cli/table.h"
#include "cli/terminal.h"
#include "format/records.h"
#include "format/units.h"

namespace muster::cli {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

Result<Invocation> submit(const std::vector<std::string>& arguments) {
  return parse(submit_commands().front(), arguments);
}

TEST(Flags, EndAtTheProgram) {
  EXPECT_THAT(submit({"-g2", "python", "--gpus", "-h"})->words, ElementsAre("python", "--gpus", "-h"));
  EXPECT_THAT(submit({"--gpus=2", "--", "--odd", "--"})->words, ElementsAre("--odd", "--"));
}

TEST(Flags, AddToListsAndMapsAndReplaceTheRest) {
  JobSpec spec{.env = SharedEnvironment(Environment{{"KEPT", "1"}})};
  ASSERT_TRUE(
      submit({"--after", "1,2", "--after", "3", "-e", "A=x=y, z", "-t", "1h", "-t", "2h"})->apply_to(spec));
  EXPECT_EQ(spec.after.size(), 3);
  EXPECT_EQ(spec.env.get(), (Environment{{"A", "x=y, z"}, {"KEPT", "1"}}));
  EXPECT_EQ(spec.time, 2h);
}

TEST(Flags, MistakesNameTheFlagAndTheNearest) {
  for (const auto& [argument, problem] :
       {std::pair("--gpsu", "unknown flag '--gpsu'; did you mean '--gpus'?"),
        {"--mem=1G", "unknown flag '--mem'; did you mean '--memory'?"},
        {"--gpu_type", "did you mean '--gpu-type'?"},
        {"-x", "unknown flag '-x'"},
        {"--time", "--time needs a value"},
        {"-t", "-t needs a value"},
        {"--hold=no", "--hold takes no value"},
        {"--env=A", "NAME=VALUE"}}) {
    EXPECT_THAT(to_text(submit({argument}).error()), HasSubstr(problem));
  }
}

TEST(Flags, ExistForEveryFieldOfAJob) {
  const std::vector<Flag> flags = submit_commands().front().flags;
  for (const format::Field& field : record_of(format::Tag<JobSpec>{}).fields) {
    if (field.name == "command" || field.name == "arguments" || field.name == "groups") continue;
    if (field.name == "share_nodes" || field.name == "ends_job") continue;  // Only for groups.
    EXPECT_EQ(std::ranges::count(flags, field.name, &Flag::name), 1) << field.name;
  }
}

Table sample() {
  Table table({{.title = "ID", .right = true},
               {.title = "QUEUE", .dropped_at = 1},
               {.title = "UNUSED"},
               {.title = "NAME", .cut_to = 8}});
  table.add({"7", "research", "", "模型训练模型训练"});
  table.add({"123", "q", "", "a\x1b[2Jb"});
  return table;
}

TEST(Table, IsWholeWhereThereIsNoTerminalAndShowsControlCharacters) {
  EXPECT_EQ(sample().render(std::nullopt),
            " ID  QUEUE     NAME\n"
            "  7  research  模型训练模型训练\n"
            "123  q         a\\x1b[2Jb\n");
}

TEST(Table, FitsEveryWidthByCuttingAndThenDropping) {
  for (std::size_t width = 1; width < 40; ++width) {
    const std::string text = sample().render(width);
    for (const std::string_view line : format::split(text, '\n')) EXPECT_LE(width_of(line), width) << text;
    EXPECT_EQ(text.contains("QUEUE"), width >= 23) << text;
  }
}

}  // namespace
}  // namespace muster::cli
