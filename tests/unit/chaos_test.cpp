// Random histories against the real core. World checks the promises after each step; a seed replays a
// failure.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <array>
#include <random>

#include "world.h"

namespace muster::testing {
namespace {

const std::string kNodes = R"(
resources: {licence: 2}
topology: [rack]
nodes:
- {names: 'h[1-2]', cpus: 64, memory: 512G, gpus: 'h100:8', resources: {scratch: 1T}, labels: {rack: r1}}
- {names: h3, cpus: 64, memory: 512G, gpus: 'h100:8', gpu_links: [[0, 1, 2, 3]], labels: {rack: r2}}
- {names: a1, cpus: 32, memory: 256G, gpus: 'a100:4', gpu_memory: 40G, mig: true, labels: {rack: r2}}
- {names: c1, cpus: 8, memory: 64G, labels: {rack: r2}}
)";

// All have the leaves a, b and c, so that a cluster can change from one to another while jobs run.
constexpr std::array kPolicies{
    "defragment: true\nqueues: [{name: a}, {name: b, order: fifo}, {name: c, order: shortest}]",
    R"(
queues:
- name: lab
  guarantee: {gpus: 16}
  limit: {gpus: 24}
  queues:
  - {name: a, guarantee: {gpus: 8}, priority_preemption: true, min_runtime: 1m}
  - {name: b, guarantee: {gpus.h100: 8}, limit: {gpus.a100: 2}, user_limit: {gpus: 16, running: 3}}
- {name: c, guarantee: {gpus: 8}, order: shortest, time_sharing: true}
budgets: [{each_user: true, gpu_hours: 6, per: day, when_spent: serve_last}])",
    R"(
rebalance: true
defragment: true
reservation_depth: 2
node_sets: [{name: private, nodes: a1, allow: {users: [ada]}}, {name: quick, nodes: h3, max_time: 10m}]
queues:
- {name: a, weight: 2, priority_preemption: true, ageing: {every: 1m, up_to: 3}}
- {name: b, limit: {gpus: 16, cpus: 140}, priority_preemption: true}
- {name: c, order: fifo, time_sharing: true})"};

class Chaos {
 public:
  explicit Chaos(unsigned seed) : world(kNodes + kPolicies.at(seed % kPolicies.size())), random_(seed) {}

  void step() {
    const std::string node = pick(world.node_names());
    const std::size_t roll = below(100);
    if (roll < 33) {
      std::ignore = world.try_submit(some_job(), pick(std::array{"ada", "bob"}));
    } else if (roll < 36) {
      change_the_rules(node);
    } else if (roll < 40) {
      end_fetches(below(5) == 0 ? "it is not there" : "");
    } else if (roll < 60) {
      if (!world.processes().empty()) world.exit(pick(world.processes()), below(4) == 0 ? 1 : 0);
    } else if (roll < 70) {
      touch_some_job();
    } else if (roll < 84) {
      world.pass(Duration(below(400'000)));
    } else if (roll < 90) {
      world.disconnect(node);
      if (roll < 88) world.connect(node);
    } else if (roll < 95) {
      std::ignore = roll < 92 ? world.drain(node) : world.resume(node);
      if (roll % 2 == 0) world.report(pick(world.node_names()), some_health());
    } else if (roll < 98) {
      world.reboot(node);
    } else {
      restart_with_most_nodes();
    }
  }

  // With every node back and nothing held, all must come to an end.
  void calm_down() {
    for (const std::string& node : world.node_names()) {
      world.disconnect(node);
      world.connect(node);
      world.report(node, {});
      ASSERT_TRUE(world.resume(node));
    }
    for (const auto& [id, job] : std::map(world.jobs())) std::ignore = world.release({id}, "root");
    ASSERT_TRUE(world.reconfigure(kNodes + kPolicies[0]));
    world.pass(1h);
    int exits = 0;
    do {
      while (end_fetches("") || !world.processes().empty()) {
        ASSERT_LT(++exits, 5000) << "jobs are started and stopped without end";
        if (!world.processes().empty()) world.exit(world.processes()[0]);
      }
      world.pass(20min);
    } while (end_fetches("") || !world.processes().empty());
  }

  World world;

 private:
  std::size_t below(std::size_t bound) { return random_() % bound; }

  template <class List>
  List::value_type pick(const List& list) {
    return list[below(list.size())];
  }

  // Returns whether there were any.
  bool end_fetches(const std::string& failure) {
    bool any = false;
    for (JobId id{1}; !world.jobs().empty() && id <= world.jobs().rbegin()->first;
         id = JobId{std::to_underlying(id) + 1}) {
      if (const std::vector<std::string> nodes = world.fetching(id); !nodes.empty()) {
        world.end_fetch(id, nodes.front(), failure);
        any = true;
      }
    }
    return any;
  }

  void restart_with_most_nodes() {
    world.restart_server();
    for (const std::string& name : world.node_names()) {
      if (below(4) > 0) world.connect(name);
    }
  }

  NodeHealth some_health() {
    NodeHealth health{.gpus = {{.index = static_cast<int>(below(4)),
                                .grade = below(4) == 0 ? GpuGrade::kFailed : GpuGrade::kDegrading}}};
    if (below(4) == 0) health.failing = {{.name = "disk"}};
    return below(4) == 0 ? NodeHealth{} : health;
  }

  JobRef some_ref() {
    const auto chosen =
        std::next(world.jobs().begin(), static_cast<std::ptrdiff_t>(below(world.jobs().size())));
    const bool by_index = chosen->second.array && below(2) == 0;
    return {.id = chosen->first, .index = by_index ? std::optional<std::int64_t>(below(5)) : std::nullopt};
  }

  std::string some_job() {
    std::string job =
        pick(std::array{"gpus: 1", "gpus: 3", "gpus: 8", "gpus: 16", "gpus: 8, nodes: 4", "cpus: 6",
                        "gpus: 2, gpu_type: a100", "memory: 300G", "groups: [{cpus: 1}, {gpus: 8}]"});
    if (below(3) == 0) {
      job = pick(std::array{"gpus: 0.3", "gpus: 0.7", "gpu_memory: 15G", "mig: 3g.20gb", "mig: 1g.5gb",
                            "gpus: 8, nodes: 2, within: rack", "nodes: 4, within: rack, segment: 2",
                            "gpus: 2, nodes: 2, spread: rack", "gpus: 8, nodes: 4, mix_gpu_types: true",
                            "gpus: 2, require: {rack: r2}", "gpus: 1, exclusive: true, exclude_nodes: h1"});
    }
    if (below(7) == 0)
      job = pick(std::array{"gpus: 24, nodes: 3, min_nodes: 1, resize_cooldown: 1m",
                            "gpus: 6, nodes: 3, min_nodes: 1, node_step: 2"});
    if (below(8) == 0) job += ", inputs: {data: /data}";
    if (below(8) == 0 && !world.jobs().empty())
      job += pick(std::array{", near: ", ", apart_from: "}) + to_text(some_ref().id);
    job += pick(std::array{", queue: a", ", queue: b", ", queue: c"});
    if (below(2) == 0) job += pick(std::array{", time: 2m", ", time: 10m", ", time: 9h"});
    if (below(3) == 0) job += pick(std::array{", priority: 1", ", priority: 2", ", priority: -1"});
    if (below(2) == 0)
      job += pick(std::array{", checkpoint: 1m", ", checkpoint: 1h", ", preemptible: false"});
    if (below(10) == 0) job += pick(std::array{", interactive: true", ", max_wait: 0s", ", max_wait: 5m"});
    if (below(8) == 0 && !job.starts_with("groups"))
      job += pick(std::array{", resources: {licence: 1}", ", resources: {scratch: 600G}"});
    if (below(3) == 0) job += ", retries: 2";
    if (below(5) == 0) job += pick(std::array{", array: 0-4", ", array: 0-4%2"});
    if (below(12) == 0) job += ", hold: true";
    if (below(5) == 0 && !world.jobs().empty()) job += ", after: " + to_text(some_ref());
    return job;
  }

  void touch_some_job() {
    if (world.jobs().empty()) return;
    const JobRef job = some_ref();
    const std::array<JobChange, 4> changes{
        {{.queue = "a"}, {.priority = 3}, {.gpus = kOneGpu * 4}, {.time = 5min}}};
    switch (below(5)) {
      case 0: std::ignore = world.cancel(job, "root"); break;
      case 1: std::ignore = world.hold(job, "root"); break;
      case 2: std::ignore = world.update(job, pick(changes), "root"); break;
      case 3: std::ignore = world.checkpointed(job.id); break;
      default: std::ignore = world.release(job, "root");
    }
  }

  void change_the_rules(const std::string& node) {
    switch (below(4)) {
      case 0: ASSERT_TRUE(world.reconfigure(kNodes + pick(kPolicies))); break;
      case 1:
        std::ignore =
            world.book({.name = "m", .duration = 9min, .nodes = {{node}}, .maintenance = true}, 6min);
        break;
      case 2:
        std::ignore = world.book({.name = "g", .duration = 9min, .gpus = {6}, .queues = {"b"}}, 3min);
        break;
      default: std::ignore = world.unbook(pick(std::array{"m", "g"}));
    }
  }

  std::mt19937 random_;
};

TEST(Chaos, KeepsEveryPromiseAndEndsEveryJob) {
  std::set<Claim> claims;
  for (unsigned seed = 1; seed <= seeds(60) && !HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    Chaos chaos(seed);
    for (int step = 0; step < 150 && !HasFailure(); ++step) chaos.step();
    chaos.calm_down();
    for (const auto& [id, job] : chaos.world.jobs()) {
      EXPECT_TRUE(job.ended()) << "job " << to_text(id) << ": " << chaos.world.reason(id).text;
      EXPECT_LE(job.failures, job.spec->retries + 1);
      for (const Attempt& attempt : job.attempts) {
        if (attempt.displaced) claims.insert(attempt.displaced->claim);
      }
    }
  }
  EXPECT_EQ(claims.size(), 9) << "the histories must reach every kind of eviction";
}

TEST(Chaos, TheSameInputGivesTheSameDecisions) {
  Chaos first(7);
  Chaos second(7);
  for (int step = 0; step < 200; ++step) {
    first.step();
    second.step();
  }
  EXPECT_GT(first.world.jobs().size(), 30);
  EXPECT_EQ(first.world.transcript(), second.world.transcript());
}

}  // namespace
}  // namespace muster::testing
