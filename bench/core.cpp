// How many jobs the core starts in a second on one thread, on a full cluster with a deep queue.
//
//   bench_core [NODES [WAITING [KINDS_OF_A_TEAM]]]
//
// Each job ends at an instant of its own and is decided on by itself, so nothing is gained from batching, and
// each start is made up for by a submission. The rate covers all of that: submitting, deciding, starting and
// ending. A decision's time runs from an event until the core has nothing more to do.
#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <span>
#include <string>
#include <vector>

#include "format/config_file.h"
#include "format/units.h"
#include "mix.h"
#include "os/memory.h"
#include "sim/virtual_cluster.h"

namespace muster {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kNodesInARack = 16;
constexpr std::int64_t kUsersInATeam = 2;
constexpr std::int64_t kStartsToWarmUp = 100'000;
constexpr std::int64_t kStartsTimed = 200'000;

Config config_for(std::int64_t nodes) {
  Config config = format::parse_config(Mix::config_for(nodes), "the mix").value();
  for (std::int64_t node = 0; node < nodes; ++node) {
    if (node % kNodesInARack == 0) {
      config.nodes.push_back({.declared = {.cpus = kOneCpu * 96,
                                           .memory = kGibibyte * 1024,
                                           .gpus = DeclaredGpus{"h100", Gpus{8}},
                                           .labels = {{"block", std::to_string(node / 256)},
                                                      {"rack", std::to_string(node / kNodesInARack)}}}});
    }
    config.nodes.back().names.names.push_back(fmt::format("n{}", node));
  }
  return config;
}

class Load {
 public:
  Load(const Config& config, int kinds)
      : mix_(kinds),
        virtual_(
            control::Cluster(config, {}, Instant{}), Instant{},
            {.fate_of = [this](const Job& job) { return fate_of(job); }, .on_change = [](const JobPtr&) {}}) {
    for (const NodeEntry& rack : config.nodes) {
      for (const std::string& name : rack.names.names)
        virtual_.cluster().node_connected(name, {.agent_id = name, .address = name}, {}, Instant{});
    }
  }

  // Until so many more have started, keeping so many waiting. Returns the time of each decision, in order.
  std::vector<Clock::duration> run(std::int64_t starts, std::int64_t waiting) {
    std::vector<Clock::duration> times;
    restarted_ = 0;
    for (const std::int64_t enough = started_ + starts; started_ < enough;) {
      while (submitted_ - started_ < waiting) submit();
      const Clock::time_point began = Clock::now();
      virtual_.decide();
      virtual_.advance_to(virtual_.next_event().value());
      times.push_back(Clock::now() - began);
    }
    return times;
  }

  [[nodiscard]] std::int64_t restarted() const { return restarted_; }

  [[nodiscard]] double allocated() {
    double held = 0;
    const std::vector<control::NodeStatus> nodes = virtual_.cluster().nodes("", SIZE_MAX);
    for (const control::NodeStatus& node : nodes) held += static_cast<double>(node.use.gpus.count) / 1000;
    return held / static_cast<double>(nodes.size() * 8);
  }

 private:
  std::optional<sim::VirtualCluster::Fate> fate_of(const Job& job) {
    ++(job.attempts.size() == 1 ? started_ : restarted_);
    return sim::VirtualCluster::Fate{.at =
                                         job.attempts.back().start + 1min +
                                         Duration(mix_.below((job.spec->time.value_or(8h) - 1min).count()))};
  }

  void submit() {
    Mix::Draw draw = mix_.next(1h);
    const User owner{.name = fmt::format("u{}", (draw.team * kUsersInATeam) + mix_.below(kUsersInATeam))};
    invariant(
        virtual_.cluster().submit({.spec = std::move(draw.spec), .owner = owner}, virtual_.now()).has_value(),
        "the job is accepted");
    ++submitted_;
  }

  Mix mix_;
  std::int64_t submitted_ = 0;
  std::int64_t started_ = 0;
  std::int64_t restarted_ = 0;
  sim::VirtualCluster virtual_;
};

void measure(std::int64_t nodes, std::int64_t waiting, int kinds) {
  Load load(config_for(nodes), kinds);
  load.run(kStartsToWarmUp, waiting);
  const Clock::time_point began = Clock::now();
  std::vector<Clock::duration> times = load.run(kStartsTimed, waiting);
  const double seconds = std::chrono::duration<double>(Clock::now() - began).count();
  std::ranges::sort(times);
  const auto ms = [](Clock::duration time) {
    return std::chrono::duration<double, std::milli>(time).count();
  };
  fmt::print(
      "{} nodes, {} waiting: {:.0f} starts/s; 99% of decisions within {:.2f} ms, all within {:.1f} ms; "
      "{:.1f}% "
      "of GPUs allocated; {} starts after an eviction, not counted; {} MiB\n",
      nodes, waiting, kStartsTimed / seconds, ms(times[times.size() * 99 / 100]), ms(times.back()),
      load.allocated() * 100, load.restarted(), os::resident_memory().count >> 20);
}

}  // namespace
}  // namespace muster

// NOLINTNEXTLINE(bugprone-exception-escape): a crash says all that there is to say.
int main(int count, char** arguments) {
  muster::os::prefer_huge_pages();  // As the server does.
  const auto number = [given = std::span(arguments, count)](std::size_t at, std::int64_t otherwise) {
    return at < given.size() ? muster::format::parse_integer(given[at], 0, 10'000'000).value() : otherwise;
  };
  muster::measure(number(1, 16'384), number(2, 1'000'000), static_cast<int>(number(3, 8)));
}
