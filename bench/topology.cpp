// How quickly and how tightly gangs are placed.
//
//   bench_topology            the time to start a gang of 1,024 nodes among 16,384
//   bench_topology TOPO.csv   the switches that gangs span under churn, on the hosts of Alibaba's Lingjun
//   data
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <random>
#include <set>

#include "format/sheet.h"
#include "os/files.h"
#include "os/memory.h"
#include "sim/virtual_cluster.h"

namespace muster {
namespace {

constexpr std::int64_t kGpusOnAHost = 8;

NodeEntry host(std::string name, Labels labels) {
  return {.names = {{std::move(name)}},
          .declared = {.cpus = kOneCpu * 96,
                       .memory = kGibibyte * 1024,
                       .gpus = DeclaredGpus{"h100", Gpus{kGpusOnAHost}},
                       .labels = std::move(labels)}};
}

// A cluster whose jobs end only when they are told to.
class Site {
 public:
  explicit Site(const Config& config)
      : virtual_(control::Cluster(config, {}, Instant{}), Instant{},
                 {.fate_of = [](const Job&) { return std::nullopt; }, .on_change = [](const JobPtr&) {}}) {
    for (const NodeEntry& entry : config.nodes)
      cluster().node_connected(entry.names.names[0], {.agent_id = "a", .address = entry.names.names[0]}, {},
                               Instant{});
    virtual_.decide();
  }

  // Nothing if it does not fit.
  std::optional<Job> start(std::int64_t gpus, Placing placing = {}) {
    JobSpec spec{.groups = {{.command = {{"job"}}, .gpus = kOneGpu * gpus, .placing = std::move(placing)}},
                 .grace = 0s,
                 .max_wait = 0s};
    const JobId id = cluster().submit({.spec = std::move(spec), .owner = {.name = "u"}}, Instant{}).value();
    virtual_.decide();
    const Job* job = cluster().find(id);
    return job == nullptr ? std::nullopt : std::optional(*job);
  }

  void end(JobId job) {
    std::ignore = cluster().cancel({.id = job}, {.admin = true}, {}, Instant{});
    virtual_.decide();
  }

 private:
  control::Cluster& cluster() { return virtual_.cluster(); }

  sim::VirtualCluster virtual_;
};

void time_a_large_gang(const char* title, std::int64_t busy_percent, const Placing& placing) {
  constexpr int kNodes = 16'384;
  constexpr int kGang = 1024;
  Config config{.topology = {"pod", "block", "rack"}};
  for (int node = 0; node < kNodes; ++node) {
    config.nodes.push_back(host(fmt::format("n{}", node), {{"pod", std::to_string(node / 4096)},
                                                           {"block", std::to_string(node / 256)},
                                                           {"rack", std::to_string(node / 16)}}));
  }
  Site site(config);
  std::vector<JobId> all;
  all.reserve(kNodes);
  for (int node = 0; node < kNodes; ++node) all.push_back(site.start(kGpusOnAHost).value().id);
  std::mt19937_64 random(busy_percent);
  for (const JobId job : all) {
    if (static_cast<std::int64_t>(random() % 100) >= busy_percent) site.end(job);
  }

  std::vector<double> times;
  for (int round = 0; round < 21; ++round) {
    const auto began = std::chrono::steady_clock::now();
    const JobId gang = site.start(kGang * kGpusOnAHost, placing).value().id;
    times.push_back(
        std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - began).count());
    site.end(gang);
  }
  std::ranges::sort(times);
  fmt::print("{}: {:.1f} ms, and {:.1f} at worst\n", title, times[times.size() / 2], times.back());
}

// Keeps 85% of the GPUs allocated: jobs start while they fit under that, and else one ends at random.
class Churn {
 public:
  Churn(Config config, bool knows_topology) {
    for (const NodeEntry& entry : config.nodes) labels_[entry.names.names[0]] = entry.declared.labels;
    if (!knows_topology) config.topology.clear();
    site_.emplace(config);
  }

  void run(const char* title) {
    constexpr int kGangsToWarmUp = 2000;
    constexpr int kGangs = 10'000;
    while (figures_.gangs < kGangsToWarmUp) step();
    figures_ = {};
    while (figures_.gangs < kGangs) step();
    fmt::print("{}: {:.2f} racks a gang, where {:.2f} were possible; {:.2f} pods, where {:.2f} were\n", title,
               figures_.racks / kGangs, figures_.fewest_racks / kGangs, figures_.pods / kGangs,
               figures_.fewest_pods / kGangs);
  }

 private:
  [[nodiscard]] std::string domain_of(const std::string& node, bool is_rack) const {
    const Labels& labels = labels_.at(node);
    return labels.at("pod") + (is_rack ? "/" + labels.at("rack") : "");
  }

  // Of the hosts that are idle now, from the domains that have the most.
  [[nodiscard]] int fewest_possible(std::int64_t hosts, bool of_racks) const {
    std::map<std::string, int> idle;
    for (const auto& [node, labels] : labels_)
      idle[domain_of(node, of_racks)] += tasks_on_.contains(node) ? 0 : 1;
    std::multiset<int, std::greater<>> counts;
    for (const auto& [domain, count] : idle) counts.insert(count);
    int domains = 0;
    for (auto count = counts.begin(); hosts > 0; ++count, ++domains) hosts -= *count;
    return domains;
  }

  void note_gang(const std::vector<Task>& tasks) {
    std::set<std::string> racks;
    std::set<std::string> pods;
    for (const Task& task : tasks) {
      racks.insert(domain_of(task.node, true));
      pods.insert(domain_of(task.node, false));
    }
    ++figures_.gangs;
    figures_.racks += static_cast<double>(racks.size());
    figures_.pods += static_cast<double>(pods.size());
    figures_.fewest_racks += fewest_possible(std::ssize(tasks), true);
    figures_.fewest_pods += fewest_possible(std::ssize(tasks), false);
  }

  void end_one() {
    std::swap(running_[random_() % running_.size()], running_.back());
    site_->end(running_.back().id);
    for (const Task& task : running_.back().attempts[0].tasks) {
      tasks_on_.erase(tasks_on_.find(task.node));
      allocated_ -= task.gpus.size().count;
    }
    running_.pop_back();
  }

  void step() {
    constexpr std::array kGpus{1, 1, 2, 4, 8, 8, 8, 8, 16, 16, 16, 16, 32, 32, 32, 64, 64, 128, 256, 512};
    const std::int64_t gpus = kGpus.at(random_() % kGpus.size());
    while ((allocated_ + gpus) * 100 > std::ssize(labels_) * kGpusOnAHost * 85) end_one();
    std::optional<Job> job = site_->start(gpus);
    if (!job) {
      end_one();
      return;
    }
    const std::vector<Task>& tasks = job->attempts[0].tasks;
    if (tasks.size() > 1) note_gang(tasks);
    for (const Task& task : tasks) tasks_on_.insert(task.node);
    allocated_ += gpus;
    running_.push_back(std::move(*job));
  }

  std::mt19937_64 random_{1};  // NOLINT(cert-msc32-c,cert-msc51-cpp): both runs are to have the same jobs.
  std::optional<Site> site_;
  std::map<std::string, Labels> labels_;
  std::multiset<std::string> tasks_on_;
  std::vector<Job> running_;
  std::int64_t allocated_ = 0;
  struct {
    int gangs = 0;
    double racks = 0;
    double fewest_racks = 0;
    double pods = 0;
    double fewest_pods = 0;
  } figures_;
};

Result<> compare_on(const std::string& file) {
  const Result<std::string> text = os::read_file(file);
  MUSTER_TRY(text);
  const std::optional<format::Sheet> sheet =
      format::read_sheet(format::saved_text(*text), [](const std::vector<std::string>& titles) {
        return titles == std::vector<std::string>{"ip", "dsw", "psw", "asw"};
      });
  if (!sheet) return fail(ErrorCode::kInvalid, file + " lacks the columns ip, DSW, PSW and ASW");
  Config config{.topology = {"pod", "rack"}};
  for (const format::SheetRow& row : sheet->rows)
    config.nodes.push_back(
        host(fmt::format("n{}", row.line), {{"pod", row.cells.at(2)}, {"rack", row.cells.at(3)}}));
  Churn(config, /*knows_topology=*/true).run("by topology");
  // Hosts are often numbered rack by rack, which helps a scheduler that knows nothing of racks.
  Churn(config, /*knows_topology=*/false).run("blind, with hosts in the order of the file");
  std::ranges::sort(config.nodes, {},
                    [](const NodeEntry& entry) { return std::tie(entry.declared.labels, entry.names); });
  Churn(config, /*knows_topology=*/false).run("blind, with hosts in the order of their racks");
  return {};
}

}  // namespace
}  // namespace muster

// NOLINTNEXTLINE(bugprone-exception-escape): a crash says all that there is to say.
int main(int count, char** arguments) {
  muster::os::prefer_huge_pages();  // As the server does.
  if (count > 1) {
    const muster::Result<> compared = muster::compare_on(arguments[1]);
    if (!compared) fmt::print(stderr, "{}\n", to_text(compared.error()));
    return compared ? 0 : 1;
  }
  muster::time_a_large_gang("empty", 0, {});
  muster::time_a_large_gang("half busy", 50, {});
  muster::time_a_large_gang("85% busy", 85, {});
  muster::time_a_large_gang("half busy, in segments of 8 within racks", 50, {.within = "rack", .segment = 8});
  return 0;
}
