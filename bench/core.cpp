// How many jobs the core starts in a second on one thread, on a full cluster with a deep queue.
//
//   bench_core [NODES [WAITING...]]
//
// Each job ends at an instant of its own and is decided on by itself, so nothing is gained from batching, and
// each start is made up for by a submission. The time covers all of that: submitting, deciding, starting and
// ending.
#include <fmt/core.h>

#include <array>
#include <chrono>
#include <random>
#include <string>
#include <vector>

#include "format/units.h"
#include "os/memory.h"
#include "sim/virtual_cluster.h"

namespace muster {
namespace {

constexpr int kQueues = 100;
constexpr int kUsersInEach = 5;
constexpr int kNodesInARack = 16;
constexpr std::int64_t kStartsToWarmUp = 100'000;
constexpr std::int64_t kStartsTimed = 200'000;

// Ten departments of ten teams. Half of the GPUs are guaranteed, evenly, and the weights differ.
Config config_for(std::int64_t nodes, bool shaped) {
  Config config{.queues = {}};
  if (shaped) config.topology = {"block", "rack"};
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
  const std::int64_t guaranteed = nodes * 8 / 2 / kQueues * Quantity::kOne;
  for (int team = 0; team < kQueues; ++team) {
    if (team % 10 == 0)
      config.queues.push_back(
          {.name = fmt::format("d{}", team / 10), .guarantee = {{"gpus", {guaranteed * 10}}}});
    config.queues.back().queues.push_back({.name = fmt::format("t{}", team),
                                           .guarantee = {{"gpus", {guaranteed}}},
                                           .weight = {Quantity::kOne * (1 + (team % 3))}});
  }
  return config;
}

class Load {
 public:
  explicit Load(const Config& config)
      : virtual_(
            control::Cluster(config, {}, Instant{}), Instant{},
            {.fate_of = [this](const Job& job) { return fate_of(job); }, .on_change = [](const JobPtr&) {}}) {
    for (const NodeEntry& rack : config.nodes) {
      for (const std::string& name : rack.names.names)
        virtual_.cluster().node_connected(name, {.agent_id = name, .address = name}, {}, Instant{});
    }
  }

  // Until so many more have started, keeping so many waiting.
  void run(std::int64_t starts, std::int64_t waiting) {
    for (const std::int64_t enough = started_ + starts; started_ < enough;) {
      while (submitted_ - started_ < waiting) submit();
      virtual_.decide();
      virtual_.advance_to(virtual_.next_event().value());
    }
  }

  [[nodiscard]] double allocated() {
    double held = 0;
    const std::vector<control::NodeStatus> nodes = virtual_.cluster().nodes("", SIZE_MAX);
    for (const control::NodeStatus& node : nodes) held += static_cast<double>(node.use.gpus.count) / 1000;
    return held / static_cast<double>(nodes.size() * 8);
  }

 private:
  std::int64_t below(std::int64_t bound) { return static_cast<std::int64_t>(random_() % bound); }

  std::optional<sim::VirtualCluster::Fate> fate_of(const Job& job) {
    started_ += job.attempts.size() == 1 ? 1 : 0;
    return sim::VirtualCluster::Fate{.at = job.attempts.back().start + 1min +
                                           Duration(below((job.spec->time.value_or(8h) - 1min).count()))};
  }

  // Two in five of the one-GPU jobs take a share instead, and a third of the gangs need a domain.
  void give_shape(TaskGroup& group) {
    constexpr std::array kShares{100, 250, 250, 500, 500, 750};
    if (group.gpus == kOneGpu && below(5) < 2) {
      group.gpus = {kShares.at(below(kShares.size()))};
      if (group.cpus) group.cpus = *group.cpus * group.gpus.count / kOneGpu.count;
    }
    if (group.gpus > kOneGpu * 8 && below(3) == 0)
      group.placing.within = group.gpus > kOneGpu * 32 ? "block" : "rack";
  }

  void submit() {
    constexpr std::array kGpus{1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2, 2, 2, 4, 4, 4, 8, 8, 8, 16};
    constexpr std::array<Duration, 5> kLimits{30min, 1h, 4h, 8h, 24h};
    const std::int64_t gpus = below(100) == 0 ? 32 << below(4) : kGpus.at(below(kGpus.size()));
    const std::int64_t team = below(kQueues);
    JobSpec spec{.name = "job",
                 .queue = fmt::format("t{}", team),
                 .groups = {{.command = {{"job"}}, .gpus = kOneGpu * gpus}}};
    if (below(2) == 0) spec.groups[0].cpus = kOneCpu * std::min<std::int64_t>(gpus, 8) * (4 << below(2));
    if (!virtual_.cluster().levels().empty()) give_shape(spec.groups[0]);
    if (below(3) > 0) spec.time = kLimits.at(below(kLimits.size()));
    if (below(3) == 0) spec.checkpoint = 30min;
    const User owner{.name = fmt::format("u{}", (team * kUsersInEach) + below(kUsersInEach))};
    invariant(
        virtual_.cluster().submit({.spec = std::move(spec), .owner = owner}, virtual_.now()).has_value(),
        "the job is accepted");
    ++submitted_;
  }

  std::mt19937_64 random_{1};  // NOLINT(cert-msc32-c,cert-msc51-cpp): every run is to be the same.
  std::int64_t submitted_ = 0;
  std::int64_t started_ = 0;
  sim::VirtualCluster virtual_;
};

void measure(std::int64_t nodes, std::int64_t waiting, bool shaped) {
  Load load(config_for(nodes, shaped));
  load.run(kStartsToWarmUp, waiting);
  const auto began = std::chrono::steady_clock::now();
  load.run(kStartsTimed, waiting);
  const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count();
  fmt::print("{} nodes, {} waiting{}: {:.0f} starts/s, {:.1f} us each; {:.1f}% of GPUs allocated\n", nodes,
             waiting, shaped ? ", with shares and topology" : "", kStartsTimed / seconds,
             seconds * 1e6 / kStartsTimed, load.allocated() * 100);
  std::ignore = std::fflush(stdout);
}

}  // namespace
}  // namespace muster

// NOLINTNEXTLINE(bugprone-exception-escape): a crash says all that there is to say.
int main(int count, char** arguments) {
  muster::os::prefer_huge_pages();  // As the server does.
  std::vector<std::int64_t> numbers;
  for (int at = 1; at < count; ++at)
    numbers.push_back(muster::format::parse_integer(arguments[at], 64, 10'000'000).value());
  if (numbers.empty()) numbers.push_back(16'384);
  if (numbers.size() == 1) numbers.insert(numbers.end(), {10'000, 100'000, 1'000'000});
  for (std::size_t at = 1; at < numbers.size(); ++at) {
    for (const bool shaped : {false, true}) muster::measure(numbers[0], numbers[at], shaped);
  }
}
