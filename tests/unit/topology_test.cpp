#include <fmt/core.h>
#include <gmock/gmock.h>

#include <random>

#include "format/slurm_topology.h"
#include "play.h"
#include "sched/domain_search.h"
#include "world.h"

namespace muster::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

// Rack a of the first size, with nodes a1, a2...; then rack b, and so on. Each two racks are a block.
std::string racks(const std::vector<int>& sizes) {
  std::string text = "topology: [block, rack]\nnodes:\n";
  for (int rack = 0; const int size : sizes) {
    text += fmt::format(
        "- {{names: '{0:c}[1-{1}]', cpus: 64, memory: 512G, gpus: 'h100:8', labels: {{block: b{2}, rack: "
        "{0:c}}}}}\n",
        'a' + rack, size, rack / 2);
    ++rack;
  }
  return text;
}

// In rank order.
std::string racks_of(const World& world, JobId job) {
  std::string letters;
  for (const std::string& node : world.nodes_of(job)) letters += node[0];
  return letters;
}

TEST(Topology, AGangTakesTheFewestAndTightestDomainsUnasked) {
  const std::vector<std::tuple<std::vector<int>, int, std::string>> cases{
      {{4, 2, 3}, 2, "bb"},
      {{4, 2, 3}, 3, "ccc"},
      {{4, 2, 3}, 5, "aaaab"},    // One block, where aaacc would be two.
      {{2, 2, 3, 1}, 4, "aabb"},  // As tight as cccd.
      {{1, 1, 5, 1, 5}, 10, "ccccceeeee"},
  };
  for (const auto& [sizes, nodes, expected] : cases) {
    World world(racks(sizes));
    EXPECT_EQ(racks_of(world, world.submit(fmt::format("gpus: {}", nodes * 8))), expected);
  }
}

TEST(Topology, ASingleNodeComesFromTheRackWithTheFewestIdle) {
  World world(racks({4, 2}));
  EXPECT_EQ(racks_of(world, world.submit("gpus: 1")), "b");
  EXPECT_EQ(racks_of(world, world.submit("gpus: 8")), "b");
  EXPECT_EQ(racks_of(world, world.submit("gpus: 32")), "aaaa");
}

TEST(Topology, GroupsWithGpusShareADomainIfOneHoldsThem) {
  World world(racks({1, 3, 2}));
  EXPECT_EQ(racks_of(world, world.submit("groups: [{gpus: 8}, {gpus: 4}]")), "cc");
  EXPECT_EQ(racks_of(world, world.submit("groups: [{gpus: 8}, {gpus: 24}]")), "abbb");
}

TEST(Topology, AnAttemptSaysHowTightItIs) {
  World world(racks({2, 2}));
  world.submit("gpus: 8, on_nodes: a1");
  world.submit("gpus: 8, on_nodes: b1");
  const Extent extent = world.job(world.submit("gpus: 16")).attempts[0].extent.at(1);
  EXPECT_EQ(std::tie(extent.level, extent.domains, extent.fewest), std::tuple("rack", 2, 1));
}

TEST(Topology, SegmentsAreRunsOfRanksAndSpreadTasksShareNoDomain) {
  World world(racks({5, 3, 2, 1}));
  EXPECT_EQ(racks_of(world, world.submit("gpus: 48, within: rack, segment: 2")), "aaaabb");
  EXPECT_EQ(racks_of(world, world.submit("gpus: 2, nodes: 2, spread: block")).size(), 2);
  const std::string both = racks_of(world, world.submit("gpus: 2, nodes: 2, spread: rack, within: block"));
  EXPECT_TRUE(both == "ab" || both == "cd") << both;
}

TEST(Topology, RacksOfOneNameInTwoBlocksAreTwoAndANodeWithoutALabelIsItsOwn) {
  World world(R"(
topology: [block, rack]
nodes:
- {names: x1, cpus: 8, memory: 8G, labels: {block: x, rack: r1}}
- {names: y1, cpus: 8, memory: 8G, labels: {block: y, rack: r1}}
- {names: 'z[1-2]', cpus: 8, memory: 8G, labels: {block: z}})");
  EXPECT_THAT(world.try_submit("nodes: 2, within: rack").error().message,
              HasSubstr("no rack has more than 1"));
  EXPECT_EQ(world.nodes_of(world.submit("nodes: 4, spread: rack")).size(), 4);
  EXPECT_THAT(world.node("z1").node->warnings, ElementsAre(HasSubstr("no label 'rack'")));
}

TEST(Topology, RefusesWhatNoDomainCouldHoldAndSaysWhatThereIs) {
  for (const auto& [job, says] :
       {std::pair("gpus: 16, within: row", "the levels are block and rack"),
        {"gpus: 32, within: rack", "no rack has more than 3"},
        {"gpus: 32, within: rack, segment: 3", "these do: 4, 2 and 1"},
        {"gpus: 48, within: rack, segment: 2", "only 4 such nodes make whole segments"},
        {"gpus: 16, segment: 2", "name one with --within"},
        {"nodes: 3, spread: rack", "in only 2 racks"}}) {
    World world(racks({3, 3}));
    const Result<JobId> refused = world.try_submit(job);
    ASSERT_FALSE(refused) << job;
    EXPECT_THAT(to_text(refused.error()), HasSubstr(says));
  }
}

const std::string kOneOfEachRackBusy = R"(
jobs:
- {name: pa, gpus: 8, on_nodes: a1, runtime: 90m, time: 90m, grace: 0s}
- {name: pb, gpus: 8, on_nodes: b1, runtime: 30m, time: 30m, grace: 0s}
- {name: gang, submit: 1m, gpus: 16, within: rack, runtime: 1h}
)";

TEST(Topology, AReservationIsForOneDomainAndLeavesTheOthersFree) {
  const Play play(racks({2, 2}) + kOneOfEachRackBusy + many(2, "long", "submit: 2m, gpus: 8, runtime: 5h"));
  EXPECT_EQ(play.start("gang"), 30min);
  EXPECT_EQ(play.start("long1"), 2min);
  EXPECT_EQ(play.node("long1"), "a2");
  EXPECT_EQ(play.start("long2"), 90min);
}

TEST(Topology, AGangThatWaitsForADomainSaysSoAndIsAdvisedOfAWiderOne) {
  const Play play(racks({2, 2}) + "until: 5m" + kOneOfEachRackBusy);
  EXPECT_EQ(play.reason("gang").code, ReasonCode::kTopology);
  EXPECT_THAT(play.reason("gang").text, HasSubstr("2 nodes have that much free, but at most 1 in one rack"));
  EXPECT_EQ(play.job("gang").estimated_start, Instant{30min});
  EXPECT_TRUE(std::ranges::any_of(play.job("gang").advice,
                                  [](const Advice& advice) { return advice.change.within == "block"; }));
}

TEST(Topology, AGangWithinARackIsNotStarvedByJobsWithoutLimits) {
  std::string jobs = "jobs:\n- {name: gang, submit: 10m, gpus: 24, within: rack, runtime: 1h}\n";
  for (int job = 0; job < 300; ++job)
    jobs += fmt::format("- {{name: s{}, submit: {}m, gpus: 4, runtime: {}m}}\n", job, job / 2,
                        20 + (job * 7 % 30));
  EXPECT_LE(Play(racks({3, 3, 3}) + jobs).start("gang"), 60min);
}

TEST(Topology, PreemptionClearsTheDomainThatLosesLeastInAll) {
  const Play play(racks({2, 2}) + R"(
queues: [{name: q, priority_preemption: true}]
jobs:
- {name: one, gpus: 8, on_nodes: a1, runtime: 9h}
- {name: two1, submit: 20m, gpus: 8, on_nodes: b1, runtime: 9h}
- {name: two2, submit: 20m, gpus: 8, on_nodes: b2, runtime: 9h}
- {name: gang, submit: 1h, gpus: 16, within: rack, priority: 1, runtime: 1h})");
  EXPECT_THAT(play.evicted(), ElementsAre("one"));
}

class RandomTree {
 public:
  explicit RandomTree(unsigned seed)
      : random_(seed),
        levels_(1 + below(3)),
        topology(std::vector<std::string>(kNames.begin(), kNames.begin() + levels_)) {
    std::set<int> known;
    for (int tries = 0; tries < 11; ++tries) {
      Labels labels;
      for (const char* level : kNames) labels[level] = std::to_string(below(levels_ == 1 ? 9 : 3));
      const sched::Topology::Place place = topology.place_of("n", labels);
      if (!known.insert(place.back()).second) continue;
      places.push_back(place);
      vacancies.push_back({.domain = place.back(), .nodes = below(7)});
    }
  }

  int below(int bound) { return static_cast<int>(random_() % bound); }

  // Over every set of innermost domains. For each level, how many the best spans; nothing if none will do.
  [[nodiscard]] std::vector<int> fewest(int wanted, const sched::Segments& segments) const {
    std::vector<int> best;
    for (unsigned chosen = 1; chosen < 1U << places.size(); ++chosen) {
      std::vector<std::map<int, int>> nodes_in(levels_);
      for (std::size_t leaf = 0; leaf < places.size(); ++leaf) {
        for (int level = 0; level < levels_ && ((chosen >> leaf) & 1) != 0; ++level)
          nodes_in[level][places[leaf][level]] += vacancies[leaf].nodes;
      }
      int usable = 0;
      for (const auto& [domain, nodes] : nodes_in[segments.level]) usable += nodes - (nodes % segments.size);
      std::vector<int> spanned(levels_);
      std::ranges::transform(nodes_in, spanned.begin(),
                             [](const auto& domains) { return static_cast<int>(domains.size()); });
      if (usable >= wanted && (best.empty() || spanned < best)) best = spanned;
    }
    return best;
  }

  // The same for what the search chose, which must be there to be had.
  [[nodiscard]] std::vector<int> spanned_by(const sched::Arrangement& found, int wanted,
                                            const sched::Segments& segments) const {
    std::vector<std::map<int, int>> nodes_in(levels_);
    for (const auto& [domain, nodes] : found.portions) {
      const auto leaf = std::ranges::find(vacancies, domain, &sched::Portion::domain);
      EXPECT_TRUE(nodes > 0 && nodes <= leaf->nodes);
      wanted -= nodes;
      for (int level = 0; level < levels_; ++level)
        nodes_in[level][places[leaf - vacancies.begin()][level]] += nodes;
    }
    EXPECT_EQ(wanted, 0);
    for (const auto& [domain, nodes] : nodes_in[segments.level]) EXPECT_EQ(nodes % segments.size, 0);
    std::vector<int> spanned(levels_);
    std::ranges::transform(nodes_in, spanned.begin(),
                           [](const auto& domains) { return static_cast<int>(domains.size()); });
    return spanned;
  }

 private:
  static constexpr std::array kNames{"pod", "block", "rack"};
  std::mt19937 random_;
  int levels_;

 public:
  sched::Topology topology;
  std::vector<sched::Topology::Place> places;
  std::vector<sched::Portion> vacancies;
};

TEST(DomainSearch, SpansNoMoreThanBruteForceFinds) {
  int placed = 0;
  for (unsigned seed = 1; seed <= seeds(400) && !HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    RandomTree tree(seed);
    const bool in_segments = seed % 3 == 0;
    const sched::Segments segments{.level = tree.below(static_cast<int>(tree.topology.levels().size())),
                                   .size = in_segments ? 2 + tree.below(4) : 1};
    const int wanted = segments.size * (1 + tree.below(20 / segments.size));
    std::vector<int> fewest = tree.fewest(wanted, segments);
    const std::optional<sched::Arrangement> found = tightest_arrangement(
        tree.topology, tree.vacancies, wanted, in_segments ? std::optional(segments) : std::nullopt);
    ASSERT_EQ(found.has_value(), !fewest.empty());
    if (!found) continue;
    ++placed;
    std::vector<int> spanned = tree.spanned_by(*found, wanted, segments);
    EXPECT_EQ(found->spanned, spanned);
    if (in_segments && wanted > segments.size) {
      spanned.resize(segments.level + 1);
      fewest.resize(segments.level + 1);
    }
    EXPECT_EQ(spanned, fewest);
  }
  EXPECT_GT(placed, 250);
}

Result<Config> imported(const std::string& text, Config config = {}) {
  MUSTER_TRY(format::import_topology(text, "topology.conf", config));
  return config;
}

TEST(SlurmTopology, ReadsATreeHoweverItIsWritten) {
  for (const char* text :
       {"SwitchName=s0 Nodes=n[1-2]\nSwitchName=s1 Nodes=n3\nSwitchName=top Switches=s[0-1]\n",
        "\xEF\xBB\xBF# Ours\r\nswitchname=top\tSWITCHES=s0, s1 LinkSpeed=9\r\n\r\n"
        "SwitchName = s0 Nodes=\"n1,\\\r\n  n2\" # Two\r\nSwitchName=s1 Nodes=n3\r\nSwitchName=twin "
        "Switches=s[0-1]"}) {
    const Config config = imported(text).value();
    EXPECT_THAT(config.topology, ElementsAre("spine", "leaf"));
    EXPECT_EQ(config.imported_labels.at("n2"), (Labels{{"spine", "top"}, {"leaf", "s0"}}));
    EXPECT_EQ(config.imported_labels.at("n3"), (Labels{{"spine", "top"}, {"leaf", "s1"}}));
  }
}

TEST(SlurmTopology, FillsInALevelThatABranchSkipsAndTakesTheSitesNames) {
  const Config config = imported(
                            "SwitchName=a Nodes=n1\nSwitchName=b Nodes=n2\nSwitchName=mid "
                            "Switches=a\nSwitchName=top Switches=mid,b",
                            {.topology = {"hall", "row", "rack", "nvlink"}})
                            .value();
  EXPECT_EQ(config.imported_labels.at("n1"), (Labels{{"hall", "top"}, {"row", "mid"}, {"rack", "a"}}));
  EXPECT_EQ(config.imported_labels.at("n2"), (Labels{{"hall", "top"}, {"row", "b"}, {"rack", "b"}}));
}

TEST(SlurmTopology, JoinsNeighbouringBlocks) {
  const Config config =
      imported(
          "BlockName=b1 Nodes=n[1-2]\nBlockName=b2 Nodes=n[3-4]\nBlockName=b3 Nodes=n[5-7]\nBlockSizes=2,4")
          .value();
  EXPECT_THAT(config.topology, ElementsAre("block4", "block"));
  EXPECT_EQ(config.imported_labels.at("n3"), (Labels{{"block4", "b1-b2"}, {"block", "b2"}}));
  EXPECT_EQ(config.imported_labels.at("n7"), (Labels{{"block4", "b3-b3"}, {"block", "b3"}}));
}

TEST(SlurmTopology, NamesTheLineThatIsBroken) {
  for (const auto& [second_line, says] : {std::pair("SwitchName=b Nodes=n[2", "n[2"),
                                          {"SwitchName=b Node=n2", "did you mean 'Nodes'"},
                                          {"SwitchName=a Nodes=n2", "already defined on line 1"},
                                          {"SwitchName=b Switches=c", "there is no switch 'c'"},
                                          {"SwitchName=b Switches=b", "a loop"},
                                          {"SwitchName=b", "either Nodes or Switches"},
                                          {"BlockName=b Nodes=n2", "both switches and blocks"},
                                          {"BlockSizes=2,6", "not 2 times a power of two"},
                                          {"- topology: x", "KEY=VALUE"}}) {
    const Result<Config> refused = imported(std::string("SwitchName=a Nodes=n1\n") + second_line);
    ASSERT_FALSE(refused) << second_line;
    EXPECT_THAT(to_text(refused.error()), ::testing::AllOf(HasSubstr("topology.conf:2: "), HasSubstr(says)));
  }
}

}  // namespace
}  // namespace muster::testing
