#include "store/spec_reader.h"

#include <gtest/gtest.h>

#include <array>
#include <random>

#include "format/records.h"
#include "store/rows.h"

namespace muster::store {
namespace {

Job read(SpecReader& reader, const JobSpec& spec, Uid owner = Uid{7}) {
  Job job{.owner = {.uid = owner}};
  EXPECT_TRUE(reader.give(job, stored(spec)));
  return job;
}

JobSpec of_a_sweep(const std::string& number) {
  return {.name = "sweep-" + number, .groups = {{.command = {{"train", "--seed=" + number}}}}};
}

TEST(SpecReader, GivesTheJobsOfASweepOneSpec) {
  SpecReader reader;
  const Job first = read(reader, of_a_sweep("1"));
  const Job later = read(reader, of_a_sweep("22"));
  EXPECT_EQ(later.spec, first.spec);
  EXPECT_EQ(later.whole_spec(), of_a_sweep("22"));
  EXPECT_NE(read(reader, of_a_sweep("3"), Uid{8}).spec, first.spec);
}

TEST(SpecReader, NoticesDamageWhereverItIsInASpecThatItKnows) {
  SpecReader reader;
  read(reader, of_a_sweep("1"));
  const std::string json = stored(of_a_sweep("2"));
  for (std::size_t at = 0; at < json.size(); ++at) {
    Job job{.owner = {.uid = Uid{7}}};
    EXPECT_FALSE(reader.give(job, json.substr(0, at))) << at;
    EXPECT_FALSE(reader.give(job, std::string(json).replace(at, 1, "\n\"\n"))) << at;
  }
}

// From so few words that many specs are nearly alike, and from words that look like the text around them.
TEST(SpecReader, GivesBackEverySpecAsItWasStored) {
  const std::array<std::string, 10> words{"a1",
                                          "a2",
                                          "",
                                          "b",
                                          "\\",
                                          "\"]",
                                          R"(,"groups":[{"command":["x"])",
                                          std::string("n\0l", 3),
                                          "\xFF",
                                          std::string(3000, 'w')};
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  const auto seldom = [&] { return random() % 12 == 0; };
  const auto word = [&] { return words.at(random() % (random() % 3 == 0 ? words.size() : 2)); };
  const auto some_words = [&] {
    std::vector<std::string> some(random() % 3);
    std::ranges::generate(some, word);
    return some;
  };

  SpecReader reader;
  for (int round = 0; round < 4000; ++round) {
    JobSpec spec{.name = word(), .groups = {{.command = {some_words()}}}};
    TaskGroup& group = spec.groups.front();
    if (group.command.words.empty() || seldom()) group.arguments = some_words();
    if (group.command.words.empty() || seldom()) group.script = word();
    if (seldom()) group.name = word();
    if (seldom()) group.gpus = kOneGpu;
    if (seldom()) spec.groups.push_back({.command = {some_words()}});
    if (seldom()) spec.queue = word();
    if (seldom()) spec.env = SharedEnvironment(Environment{{"command", word()}});
    ASSERT_EQ(stored(read(reader, spec).whole_spec()), stored(spec));
  }
}

}  // namespace
}  // namespace muster::store
