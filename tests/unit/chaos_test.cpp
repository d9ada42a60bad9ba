// Random histories against the real core. World checks the promises after each step; a seed replays a
// failure.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <array>
#include <random>

#include "world.h"

namespace muster::testing {
namespace {

class Chaos {
 public:
  explicit Chaos(unsigned seed) : random_(seed) {}

  void step() {
    const std::string node = pick(world.node_names());
    const std::size_t roll = below(100);
    if (roll < 25) {
      std::ignore = world.try_submit(some_job());
    } else if (roll < 55) {
      if (!world.processes().empty()) world.exit(pick(world.processes()), below(4) == 0 ? 1 : 0);
    } else if (roll < 70) {
      touch_some_job();
    } else if (roll < 80) {
      world.pass(Duration(below(200'000)));
    } else if (roll < 90) {
      world.disconnect(node);
      if (roll < 88) world.connect(node);
    } else if (roll < 95) {
      std::ignore = roll < 92 ? world.drain(node) : world.resume(node);
    } else if (roll < 98) {
      world.reboot(node);
    } else {
      world.restart_server();
      for (const std::string& name : world.node_names()) {
        if (below(4) > 0) world.connect(name);
      }
    }
  }

  // With every node back and nothing held, all must come to an end.
  void calm_down() {
    for (const std::string& node : world.node_names()) {
      world.disconnect(node);
      world.connect(node);
      ASSERT_TRUE(world.resume(node));
    }
    for (const auto& [id, job] : std::map(world.jobs())) std::ignore = world.release({id});
    do {
      while (!world.processes().empty()) world.exit(world.processes()[0]);
      world.pass(20min);
    } while (!world.processes().empty());
  }

  World world{R"(
nodes:
- {names: 'h[1-3]', cpus: 64, memory: 512G, gpus: 'h100:8'}
- {names: a1, cpus: 32, memory: 256G, gpus: 'a100:4'}
- {names: c1, cpus: 8, memory: 64G}
)"};

 private:
  std::size_t below(std::size_t bound) { return random_() % bound; }

  template <class List>
  List::value_type pick(const List& list) {
    return list[below(list.size())];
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
    if (below(4) == 0) job += ", time: 2m";
    if (below(3) == 0) job += ", retries: 2";
    if (below(5) == 0) job += pick(std::array{", array: 0-4", ", array: 0-4%2"});
    if (below(12) == 0) job += ", hold: true";
    if (below(5) == 0 && !world.jobs().empty()) job += ", after: " + to_text(some_ref());
    return job;
  }

  void touch_some_job() {
    if (world.jobs().empty()) return;
    switch (below(3)) {
      case 0: std::ignore = world.cancel(some_ref()); break;
      case 1: std::ignore = world.hold(some_ref()); break;
      default: std::ignore = world.release(some_ref());
    }
  }

  std::mt19937 random_;
};

TEST(Chaos, KeepsEveryPromiseAndEndsEveryJob) {
  for (unsigned seed = 1; seed <= 30 && !HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    Chaos chaos(seed);
    for (int step = 0; step < 150 && !HasFailure(); ++step) chaos.step();
    chaos.calm_down();
    for (const auto& [id, job] : chaos.world.jobs()) {
      EXPECT_TRUE(job.ended()) << "job " << to_text(id) << ": " << chaos.world.reason(id).text;
      EXPECT_LE(job.failures, job.spec->retries + 1);
    }
  }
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
