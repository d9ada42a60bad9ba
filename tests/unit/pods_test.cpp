// The core with Kubernetes' nodes and jobs, in virtual time.
#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "control/cluster.h"
#include "format/config_file.h"
#include "format/records.h"
#include "model/ledger.h"
#include "world.h"

namespace muster::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

struct Role {
  int pods = 1;
  int gpus = 1;
  int cpus = 1;
};

JobSpec gang(const std::vector<Role>& roles, std::optional<Duration> time = std::nullopt,
             const std::string& app = "") {
  JobSpec spec{.name = "gang", .share_nodes = true, .time = time, .grace = 0s};
  for (const Role& role : roles) {
    spec.groups.push_back({.nodes = role.pods,
                           .gpus = kOneGpu * role.gpus * role.pods,
                           .cpus = kOneCpu * role.cpus,
                           .memory = Bytes{},
                           .resources = {{kPodsResource, {.count = Quantity::kOne}}},
                           .pod_rules = {.stack = true}});
    spec.pods.members.insert(spec.pods.members.end(), role.pods, {.name = "pod", .labels = {{"app", app}}});
  }
  return spec;
}

// Nodes n0, n1... have 8 GPUs, 16 CPUs and 12 places for pods. Each two are a rack.
class Site {
 public:
  explicit Site(int nodes, const std::string& config = "")
      : cluster(format::parse_config("topology: [rack]\n" + config, "config").value(), {}, now) {
    for (int number = 0; number < nodes; ++number) {
      const std::string name = fmt::format("n{}", number);
      const Hardware hardware{.cpus = kOneCpu * 16,
                              .memory = kGibibyte,
                              .gpus = {8},
                              .gpu_type = "h100",
                              .resources = {{kPodsResource, {.count = 12 * Quantity::kOne}}},
                              .runs_pods = true};
      cluster.node_connected(name,
                             {.agent_id = "kubernetes",
                              .hardware = hardware,
                              .labels = {{kNodeNameLabel, name}, {"rack", std::to_string(number / 2)}}},
                             {}, now);
    }
  }

  Result<JobId> try_submit(JobSpec spec) {
    Result<JobId> id = cluster.submit({.spec = std::move(spec), .owner = {.name = "ns:a"}}, now);
    decide();
    return id;
  }
  JobId submit(JobSpec spec) { return try_submit(std::move(spec)).value(); }
  void decide() {
    while (cluster.decide(now, 100)) {
    }
    std::ignore = cluster.take_output();
  }
  void end(JobId id, int rank, int code = 0) {
    const Attempt& attempt = job(id).attempts.back();
    cluster.task_ended(
        std::string(attempt.tasks[rank].node),
        {.job = id, .attempt = static_cast<int>(job(id).attempts.size()), .rank = rank},
        {.cause = attempt.stop ? Ending::kStopped : Ending::kExited, .at = now, .exit_code = code}, now);
  }
  void end_all(JobId id) {
    for (int rank = 0; rank < std::ssize(job(id).spec->pods.members); ++rank) end(id, rank);
    decide();
  }

  [[nodiscard]] const Job& job(JobId id) const { return *cluster.find(id); }
  [[nodiscard]] bool runs(JobId id) const { return job(id).state == JobState::kRunning; }
  [[nodiscard]] std::string reason(JobId id) const { return cluster.reason(job(id), now).value().text; }
  [[nodiscard]] std::map<std::string, int> tasks_by_node(JobId id) const {
    std::map<std::string, int> counts;
    for (const Task& task : job(id).attempts.back().tasks) ++counts[task.node];
    return counts;
  }

  Instant now{1000s};
  control::Cluster cluster;
};

TEST(Pods, StackOnAsFewNodesAsHaveRoomAndAlsoUseScraps) {
  Site site(3);
  EXPECT_THAT(site.tasks_by_node(site.submit(gang({{.pods = 11}}))),
              ElementsAre(std::pair("n0", 8), std::pair("n1", 3)));
  site.submit(gang({{.gpus = 7}}));
  EXPECT_THAT(site.tasks_by_node(site.submit(gang({{.pods = 6}}))),
              ElementsAre(std::pair("n1", 5), std::pair("n2", 1)));
  EXPECT_THAT(site.try_submit(gang({{.pods = 25}})).error().message,
              HasSubstr("it needs 25 pods with 1 GPU"));
}

TEST(Pods, AReservationHoldsJustTheSeatsThatItsGangNeeds) {
  Site site(1);
  const JobId first = site.submit(gang({{.gpus = 4}}, 1h));
  const JobId wide = site.submit(gang({{.pods = 5}, {.gpus = 1, .cpus = 2}}));
  EXPECT_EQ(site.cluster.reserved_start(wide), site.now + 1h);
  const JobId too_wide = site.submit(gang({{.pods = 3}}));
  EXPECT_THAT(site.reason(too_wide), HasSubstr("held for job 2"));
  ASSERT_TRUE(site.cluster.cancel({.id = too_wide}, {.admin = true}, {}, site.now));
  EXPECT_TRUE(site.runs(site.submit(gang({{.pods = 2}}))));
  EXPECT_TRUE(site.runs(site.submit(gang({{.pods = 2}}, 1h))));
  site.end_all(JobId{5});
  site.end_all(first);
  EXPECT_TRUE(site.runs(wide));
}

TEST(Pods, AGangEvictsNoMoreThanItsSeatsNeedAndNobodyWhoIsShielded) {
  Site site(1, "queues: [{name: q, priority_preemption: true}]");
  std::vector<JobId> low(4);
  std::ranges::generate(low, [&] { return site.submit(gang({{.pods = 2}})); });
  site.cluster.shield(low[3], true, site.now);
  JobSpec urgent = gang({{.pods = 3}});
  urgent.priority = 1;
  const JobId claimant = site.submit(urgent);
  const auto stopping = [&] {
    std::vector<JobId> found;
    std::ranges::copy_if(low, std::back_inserter(found),
                         [&](JobId id) { return site.job(id).attempts[0].stop.has_value(); });
    return found;
  };
  const std::vector<JobId> first = stopping();
  ASSERT_EQ(first.size(), 2);
  site.cluster.reprieve(first[0], site.now);
  site.end_all(first[1]);
  EXPECT_EQ(site.job(first[1]).state, JobState::kCancelled) << "a pod runs only once";
  for (const JobId victim : stopping()) site.end_all(victim);
  EXPECT_TRUE(site.runs(claimant) && site.runs(first[0]) && site.runs(low[3]));
}

TEST(Pods, OneThatEndsEarlyGivesBackItsRoomAndStopsCosting) {
  Site site(1, "budgets: [{gpu_hours: 100, per: year}]");
  const JobId pair = site.submit(gang({{.pods = 2, .gpus = 4}}));
  site.now += 1h;
  site.end(pair, 0);
  const JobId next = site.submit(gang({{.gpus = 4}}));
  ASSERT_TRUE(site.runs(next));
  site.end_all(next);
  site.now += 2h;
  EXPECT_DOUBLE_EQ(site.cluster.budgets(site.now).front().spent, 16);
  EXPECT_DOUBLE_EQ(control::Cluster(site.cluster.picture(site.now)).budgets(site.now).front().spent, 16);
  site.end_all(pair);
  EXPECT_DOUBLE_EQ(control::Cluster(site.cluster.picture(site.now)).budgets(site.now).front().spent, 16);
  std::int64_t gpu_hours = 0;
  for (const LedgerEntry& entry : entries_of(site.job(pair), site.job(pair).attempts[0], site.now))
    gpu_hours += entry.micro_gpus / 1'000'000 * ((entry.end - entry.start) / 1h);
  EXPECT_EQ(gpu_hours, 16);
}

TEST(Pods, GroupsThatAreToShareARackLookBeyondTheFirstThatSuitsOne) {
  Site site(4);
  site.cluster.set_outsiders("n0", {{.basic = {.cpus = kOneCpu * 8}}}, site.now);
  site.cluster.set_outsiders("n1", {{.basic = {.cpus = kOneCpu * 8}}}, site.now);
  JobSpec spec = gang({{.pods = 2, .gpus = 8}, {.gpus = 0, .cpus = 12}});
  spec.pods.in_one_domain = true;
  for (TaskGroup& group : spec.groups) group.placing.within = "rack";
  EXPECT_THAT(site.tasks_by_node(site.submit(spec)), ElementsAre(std::pair("n2", 2), std::pair("n3", 1)));
}

TEST(Pods, WhatIsStoredOfThemIsNeitherShownNorTakenFromUsers) {
  using enum format::JsonWriter::Style;
  const JobSpec spec = gang({{.pods = 2}});
  const std::string stored = format::to_json(spec, kExact);
  EXPECT_EQ(format::from_json<JobSpec>(stored).value().pods.members.size(), 2);
  EXPECT_FALSE(format::to_json(spec, kPublic).contains("members"));
  JobSpec forged;
  EXPECT_FALSE(format::decode(format::Reader(format::Reader::From::kPerson),
                              format::parse_json(stored).value(), forged));
}

// Random gangs, rules, outsiders, ends and evictions, checked against the pods as Kubernetes would see them.
class Story {
 public:
  explicit Story(unsigned seed) : random_(seed) {}

  void tell() {
    for (int step = 0; step < 120 && !::testing::Test::HasFailure(); ++step) {
      site_.now += 1min * pick(5);
      const int what = pick(10);
      if (what < 5) submit();
      if (what >= 5) what < 9 ? end_some() : move_outsiders();
      settle();
    }
    for (const NodePtr& node : site_.cluster.all_nodes())
      site_.cluster.set_outsiders(node->name, {}, site_.now);
    for (settle(); std::ranges::any_of(jobs_, [&](JobId id) { return site_.runs(id); }); settle()) {
      site_.end_all(*std::ranges::find_if(jobs_, [&](JobId id) { return site_.runs(id); }));
    }
    for (const JobId id : jobs_) EXPECT_TRUE(site_.job(id).ended()) << site_.reason(id);
  }

 private:
  int pick(int count) { return static_cast<int>(random_() % count); }

  void submit() {
    std::vector<Role> roles(1 + pick(2));
    for (Role& role : roles) role = {.pods = 1 + pick(6), .gpus = pick(5), .cpus = pick(6)};
    const std::string app = std::to_string(pick(4));
    JobSpec spec = gang(roles, pick(2) == 0 ? std::optional(10min * (1 + pick(9))) : std::nullopt, app);
    spec.queue = pick(2) == 0 ? "a" : "b";
    spec.priority = pick(3);
    if (pick(4) == 0) spec.checkpoint = 10min;
    spec.pods.in_one_domain = pick(4) == 0;
    const Tie shun{.pods = {{.key = "app", .values = {std::to_string((std::stoi(app) + 1) % 4)}}},
                   .key = pick(2) == 0 ? "rack" : kNodeNameLabel};
    for (TaskGroup& group : spec.groups) {
      group.pod_rules.stack = pick(5) > 0;
      if (spec.pods.in_one_domain) group.placing.within = "rack";
      if (pick(5) == 0) group.pod_rules.ties = {shun};
    }
    if (const Result<JobId> id = site_.cluster.submit({.spec = spec, .owner = {.name = "ns:a"}}, site_.now))
      jobs_.push_back(*id);
  }

  void end_some() {
    for (const JobId id : jobs_) {
      for (int rank = 0; site_.runs(id) && rank < std::ssize(site_.job(id).spec->pods.members); ++rank) {
        if (pick(3) == 0) site_.end(id, rank, pick(20) == 0 ? 1 : 0);
      }
    }
  }

  // Only into room that is free, as another scheduler would.
  void move_outsiders() {
    const std::string name = fmt::format("n{}", pick(6));
    site_.cluster.set_outsiders(name, {}, site_.now);
    const Resources taken{.gpus = {pick(3)}, .cpus = kOneCpu * pick(4)};
    if (kNode.covers(site_.cluster.node(name).value().use.held + taken))
      site_.cluster.set_outsiders(name, {{.basic = taken}}, site_.now);
  }

  void settle() {
    for (bool is_any_stopping = true; std::exchange(is_any_stopping, false);) {
      site_.decide();
      check_room();
      for (const JobId id : jobs_) {
        if (!site_.runs(id) || !site_.job(id).attempts.back().stop) continue;
        site_.end_all(id);
        is_any_stopping = true;
      }
    }
    for (const JobId id : jobs_) {
      if (site_.job(id).state == JobState::kPending) {
        EXPECT_THAT(site_.reason(id), ::testing::Not(HasSubstr("next to start"))) << to_text(id);
      }
    }
  }

  struct Placed {
    const Job* job;
    const Task* task;
    NodePtr node;
  };

  static void check_pair(const Placed& a, const Placed& b) {
    const TaskGroup& group = a.job->spec->groups[a.task->group];
    const auto share = [&](const std::string& key) {
      return a.node->labels.at(key) == b.node->labels.at(key);
    };
    EXPECT_FALSE(a.node == b.node && a.task->gpus.overlaps(b.task->gpus));
    EXPECT_FALSE(a.job == b.job && a.task->group == b.task->group && !group.pod_rules.stack &&
                 a.node == b.node);
    EXPECT_FALSE(a.job == b.job && a.job->spec->pods.in_one_domain && !share("rack"));
    for (const Tie& tie : group.pod_rules.ties)
      EXPECT_FALSE(share(tie.key) && matches(tie.pods, b.job->spec->pods.members[0].labels));
  }

  void check_room() {
    std::vector<Placed> all;
    for (const JobId id : jobs_) {
      for (const Task& task :
           site_.runs(id) ? site_.job(id).attempts.back().tasks : std::span<const Task>()) {
        if (!task.end)
          all.push_back({.job = &site_.job(id), .task = &task, .node = site_.cluster.find_node(task.node)});
      }
    }
    for (const Placed& one : all) {
      Resources held = one.node->outsiders.empty() ? Resources{} : one.node->outsiders[0].basic;
      for (const Placed& other : all) {
        if (other.node == one.node) held = held + other.task->resources();
        if (&other != &one) check_pair(one, other);
      }
      EXPECT_TRUE(kNode.covers(held));
      EXPECT_LE(std::ranges::count(all, one.node, &Placed::node), 12);
    }
  }

  static constexpr Resources kNode{.gpus = {8}, .cpus = kOneCpu * 16};
  std::mt19937 random_;
  Site site_{
      6,
      "queues: [{name: a, guarantee: {gpus: 16}, priority_preemption: true}, {name: b, limit: {gpus: 40}}]"};
  std::vector<JobId> jobs_;
};

TEST(Pods, NothingIsOverCommittedNoRuleIsBrokenAndAllRunInTheEnd) {
  for (unsigned seed = 0; seed < seeds(12) && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Story(seed).tell();
  }
}

}  // namespace
}  // namespace muster::testing
