// The real server, store and agent protocol, through crashes, delays, duplicates and lost writes.
#include <fmt/core.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <list>

#include "disk.h"
#include "format/api_jobs.h"
#include "format/units.h"
#include "machine.h"
#include "net/http_client.h"
#include "network.h"
#include "os/files.h"
#include "os/process.h"
#include "server/server.h"
#include "store/store.h"

namespace muster::testing {
namespace {

constexpr const char* kConfig = R"(
node_grace: 20s
outage_grace: 1m
queues: [{name: q, priority_preemption: true, grace: 3s}]
nodes: [{names: 'n[1-4]', cpus: 16, memory: 64G, gpus: 'h100:4'}]
)";

// What a user has asked for, and has been told.
struct Wish {
  int exit_code = 0;
  int retries = 0;
  std::optional<JobId> id;
  bool is_cancelled = false;
};

// A user's request. It is repeated until it succeeds, as a command would.
struct Errand {
  explicit Errand(net::Loop& loop) : pause(loop) {}

  net::HttpMessage request;
  std::function<void(const api::Job&)> on_answer;
  std::optional<net::HttpCall> call;
  net::Timer pause;
};

struct Tally {
  std::int64_t writes_lost = 0;
  std::int64_t duplicates = 0;
  std::map<Outcome, int> outcomes;
};

class Story {
 public:
  Story(unsigned seed, std::string folder)
      : timeline_(seed), folder_(std::move(folder)), spares_nodes_(seed % 4 == 0) {
    users_.context().host = "head";
    start_server();
    for (const char* name : {"n1", "n2", "n3", "n4"}) {
      machines_
          .emplace_back(agent::Membership{.id = name,
                                          .name = name,
                                          .server = "head:7420",
                                          .token = server_->join().token,
                                          .secret = name},
                        std::bind_front(&Story::check_launch, this),
                        [this](const TaskId& task, const TaskEnd& end) { true_ends_[task] = end; })
          .start_agent();
    }
  }
  Story(const Story&) = delete;
  Story& operator=(const Story&) = delete;
  ~Story() {
    kill_server(false);
    for (Machine& machine : machines_) machine.kill_agent();
  }

  void tell(Tally& tally) {
    for (int step = 0; step < 40 && !::testing::Test::HasFailure(); ++step) {
      timeline_.one_in(2) ? submit() : meddle();
      pass(Duration(timeline_.below(timeline_.one_in(4) ? 15'000 : 1000)));
    }
    calm_down();
    if (!::testing::Test::HasFailure()) check_history(tally);
    tally.writes_lost += disk_.writes_lost;
    tally.duplicates += network_.duplicates;
  }

  [[nodiscard]] const std::string& diary() const { return timeline_.diary(); }

 private:
  void pass(Duration time) {
    for (const Instant end = timeline_.now() + time; timeline_.step_until(end);) {
      if (disk_.operations_left == 0) crash_server(/*lost_power=*/!timeline_.one_in(4));
      if (std::exchange(has_committed_, false)) check_cluster();
    }
    check_cluster();
  }

  void meddle() {
    Machine& machine =
        *std::next(machines_.begin(), static_cast<std::ptrdiff_t>(timeline_.below(machines_.size())));
    const Duration outage(timeline_.below(timeline_.one_in(3) ? 70'000 : 8000));
    const std::uint64_t roll = timeline_.below(spares_nodes_ ? 4 : 13);
    timeline_.note(fmt::format("mishap {} for {} ms, at {}", roll, outage.count(), machine.name()));
    switch (roll) {
      case 0: crash_server(timeline_.one_in(2)); break;
      case 1:
      case 2:
        if (server_) disk_.operations_left = 1 + timeline_.below(40);
        submit();
        break;
      case 3: cancel_some_job(); break;
      case 4:
        disk_.is_full = server_.has_value();
        timeline_.after(outage, nullptr, [this] { disk_.is_full = false; });
        break;
      case 5: network_.cut_until[machine.name()] = timeline_.now() + outage; break;
      case 6: network_.cut_until["head"] = timeline_.now() + outage; break;
      case 7: machine.freeze_agent(outage); break;
      case 8:
      case 9: crash_agent(machine, /*lost_power=*/roll == 9, outage); break;
      default: meddle_with_a_gpu(machine);
    }
  }

  void meddle_with_a_gpu(Machine& machine) {
    const int index = machine.processes().empty() ? 0 : machine.processes().begin()->second.first();
    machine.grade_gpu(index, timeline_.one_in(3) ? GpuGrade::kFailed : GpuGrade::kDegrading);
    timeline_.after(Duration(timeline_.below(30'000)), nullptr,
                    [&machine, index] { machine.grade_gpu(index, GpuGrade::kHealthy); });
  }

  void start_server() {
    if (server_) return;
    loop_ = std::make_unique<net::Loop>();
    loop_->context().host = "head";
    timeline_.as(loop_->context(), [this] {
      Result<server::Server> started = server::Server::start(
          *loop_, {.state = folder_,
                   .config_file = folder_ + "/config.yaml",
                   .listen = "head:7420",
                   .on_change = [this] { has_committed_ = true; },
                   .on_deposed = [](const Error& why) { ADD_FAILURE() << why.message; }});
      ASSERT_TRUE(started) << started.error().message;
      server_.emplace(std::move(*started));
    });
    if (server_) check_nothing_is_forgotten();
  }

  void kill_server(bool lost_power) {
    disk_.operations_left = 0;
    network_.is_silent = lost_power;
    server_.reset();
    loop_.reset();
    network_.is_silent = false;
    disk_.restart(lost_power);
  }

  void crash_server(bool lost_power) {
    timeline_.note(lost_power ? "the server loses power" : "the server is killed");
    kill_server(lost_power);
    timeline_.after(timeline_.delay(60s), nullptr, [this] { start_server(); });
  }

  void crash_agent(Machine& machine, bool lost_power, Duration outage) {
    network_.is_silent = lost_power;
    machine.kill_agent();
    network_.is_silent = false;
    if (lost_power) machine.lose_power();
    timeline_.after(outage, nullptr, [&machine] { machine.start_agent(); });
  }

  void submit() {
    constexpr std::array kGpus{1, 1, 2, 4, 8, 12};
    const std::string name = fmt::format("wish{}", wishes_.size());
    Wish& wish = wishes_[name] = {.exit_code = timeline_.one_in(6) ? 1 : 0,
                                  .retries = static_cast<int>(timeline_.below(2))};
    const auto gpus = kGpus.at(timeline_.below(kGpus.size()));
    const auto priority = spares_nodes_ ? 0 : timeline_.below(2);
    const auto run_ms = timeline_.below(20'000);
    const std::string body = fmt::format(
        R"({{"name": "{}", "command": ["x"], "gpus": {}, "priority": {}, "retries": {}, "retry_delay": "1s", {})"
        R"("env": {{"RUN_MS": "{}", "EXIT": "{}"}}}})",
        name, gpus, priority, wish.retries,
        !spares_nodes_ && timeline_.one_in(2) ? R"("checkpoint": "5s",)" : "", run_ms, wish.exit_code);
    ask({.method = "POST", .target = "/v1/jobs", .headers = {{"Idempotency-Key", name}}, .body = body},
        [&wish](const api::Job& job) { wish.id = job.id; });
  }

  void cancel_some_job() {
    if (wishes_.empty()) return;
    Wish& wish =
        std::next(wishes_.begin(), static_cast<std::ptrdiff_t>(timeline_.below(wishes_.size())))->second;
    if (!wish.id) return;
    wish.is_cancelled = true;
    ask({.method = "POST", .target = fmt::format("/v1/jobs/{}/cancel", to_text(*wish.id))},
        [](const api::Job&) {});
  }

  void ask(net::HttpMessage request, std::function<void(const api::Job&)> on_answer) {
    const auto errand = errands_.emplace(errands_.end(), users_);
    errand->request = std::move(request);
    errand->on_answer = std::move(on_answer);
    run(errand);
  }

  void run(std::list<Errand>::iterator errand) {
    const auto on_done = [this, errand](const Result<net::HttpMessage>& answer) {
      if (!answer || answer->status >= 500) {
        errand->pause.after(1s, [this, errand] { run(errand); });
        return;
      }
      ASSERT_EQ(answer->status / 100, 2) << answer->body;
      errand->on_answer(format::from_json<api::Job>(answer->body).value());
      errand->pause.after(0s, [this, errand] { errands_.erase(errand); });
    };
    errand->call.emplace(users_, net::Endpoint{.unix_path = folder_ + "/muster.sock"}, errand->request, 10s,
                         net::HttpCall::Handlers{.on_done = on_done});
  }

  void calm_down() {
    disk_.operations_left.reset();

    const auto is_at_rest = [](const Machine& machine) {
      return machine.has_agent() && machine.processes().empty() && !machine.has_records();
    };
    for (int waited = 0; !::testing::Test::HasFailure(); ++waited) {
      if (server_ && errands_.empty() && !server_->cluster().snapshot().next({}) &&
          std::ranges::all_of(machines_, is_at_rest))
        return;
      ASSERT_LT(waited, 200) << "the cluster never comes to rest";
      pass(5s);
    }
  }

  [[nodiscard]] bool is_live(const TaskId& task) const {
    const Job* job = server_->cluster().find(task.job);
    return job != nullptr && job->find_task(task) != nullptr && !job->find_task(task)->end;
  }

  // Nothing is over-committed, no task runs twice, and what was given up is dead before its node takes new
  // work.
  void check_launch(const Machine& machine, const TaskId& task, GpuSet gpus) {
    timeline_.note("starts " + to_text(task));
    EXPECT_TRUE(launched_.emplace(task, std::pair(machine.name(), gpus)).second)
        << to_text(task) << " has started twice";
    for (const auto& [other, theirs] : machine.processes()) {
      EXPECT_FALSE(gpus.overlaps(theirs)) << to_text(task) << " is given a GPU of " << to_text(other);
      EXPECT_FALSE(server_ && is_live(task) && !is_live(other))
          << to_text(task) << " starts beside the stale " << to_text(other);
    }
  }

  // Usage is the sum of live allocations, gangs are whole, and every wait has a reason.
  void check_cluster() const {
    if (!server_) return;
    const control::Cluster& cluster = server_->cluster();
    std::map<std::string, Resources> held;
    const control::JobTable::Snapshot jobs = cluster.snapshot();
    for (JobPtr job = jobs.next({}); job; job = jobs.next(job->id)) {
      if (job->state == JobState::kPending) {
        EXPECT_NE(cluster.reason(*job, timeline_.now()).value_or(Reason{}).text, "");
      }
      if (job->live_attempt() == nullptr) continue;
      EXPECT_EQ(std::ssize(job->live_attempt()->tasks), job->spec->groups[0].nodes);
      for (const Task& task : job->live_attempt()->tasks)
        held[task.node] = held[task.node] + task.resources();
    }
    for (const control::NodeStatus& status : cluster.nodes("", SIZE_MAX)) {
      EXPECT_EQ(status.use.held, held[status.node->name]) << status.node->name;
      EXPECT_LE(status.use.held.gpus.count, Machine::kGpus);
    }
  }

  [[nodiscard]] store::Store reader() const {
    return store::Store::open_for_reading(folder_ + "/muster.db").value();
  }

  // Acknowledged means durable, and so does launched.
  void check_nothing_is_forgotten() const {
    store::Store store = reader();
    std::map<JobId, Job> stored;
    for (const auto& [name, wish] : wishes_) {
      const std::optional<JobId> id = store.find_retry_key(Uid{::geteuid()}, name).value();
      ASSERT_TRUE(!wish.id || wish.id == id) << name << " was acknowledged, and is gone";
      if (id) stored.emplace(*id, store.find_job(*id).value().value());
    }
    for (const auto& [task, place] : launched_) {
      const Task* record = stored.contains(task.job) ? stored.at(task.job).find_task(task) : nullptr;
      ASSERT_NE(record, nullptr) << to_text(task) << " was launched, and is not on record";
      EXPECT_EQ(std::pair(record->node, record->gpus), place);
    }
  }

  void check_history(Tally& tally) {
    check_nothing_is_forgotten();
    const std::vector<Job> jobs = reader().ended_jobs({}).value();
    ASSERT_EQ(jobs.size(), wishes_.size()) << "each submission makes one job, however often it is repeated";
    for (const Job& job : jobs) {
      SCOPED_TRACE("job " + to_text(job.id));
      const Wish& wish = wishes_.at(std::string(job.name()));
      for (const Attempt& attempt : job.attempts) ++tally.outcomes[*attempt.outcome];
      if (wish.is_cancelled && job.state == JobState::kCancelled) continue;
      EXPECT_EQ(job.state, wish.exit_code == 0 ? JobState::kCompleted : JobState::kFailed) << job.why_ended();
      EXPECT_EQ(job.failures, wish.exit_code * (wish.retries + 1)) << "only its own failures cost retries";
      if (spares_nodes_) {
        EXPECT_EQ(std::ssize(job.attempts), std::max(job.failures, 1))
            << "a server's death must not touch a job";
      }
      TaskId task{.job = job.id, .attempt = static_cast<int>(job.attempts.size())};
      for (; job.state == JobState::kCompleted && job.find_task(task) != nullptr; ++task.rank)
        EXPECT_TRUE(true_ends_[task].succeeded()) << to_text(task) << " never ran to its end";
    }
  }

  Timeline timeline_;
  Network network_;
  Disk disk_;
  std::string folder_;
  bool spares_nodes_;  // Only the server has mishaps.
  net::Loop users_;
  std::list<Errand> errands_;
  std::list<Machine> machines_;
  std::unique_ptr<net::Loop> loop_;
  std::optional<server::Server> server_;
  bool has_committed_ = false;
  std::map<std::string, Wish> wishes_;
  std::map<TaskId, std::pair<std::string, GpuSet>> launched_;
  std::map<TaskId, TaskEnd> true_ends_;
};

class Mishaps : public ::testing::Test {
 protected:
  void SetUp() override {
    ASSERT_NE(::mkdtemp(folder.data()), nullptr);
    ASSERT_TRUE(os::replace_private_file(folder + "/config.yaml", kConfig));
  }
  void TearDown() override { os::remove_tree(folder); }

  static std::optional<unsigned> setting(const char* name) {
    const auto number = format::parse_integer(os::variable(name), 1, INT32_MAX);
    return number ? std::optional<unsigned>(*number) : std::nullopt;
  }

  std::string folder = ::testing::TempDir() + "muster-XXXXXX";
  Tally tally;
};

TEST_F(Mishaps, BreakNoPromise) {
  const std::optional<unsigned> only = setting("MUSTER_TEST_SEED");
  for (unsigned seed = only.value_or(1);
       seed <= only.value_or(300 * setting("MUSTER_TEST_EFFORT").value_or(1)); ++seed) {
    Story story(seed, folder);
    story.tell(tally);
    ASSERT_FALSE(HasFailure()) << (only ? story.diary()
                                        : fmt::format("MUSTER_TEST_SEED={} repeats this, and tells the story",
                                                      seed));
  }
  if (only) return;
  EXPECT_GT(tally.writes_lost, 100);
  EXPECT_GT(tally.duplicates, 100);
  for (const Outcome outcome : {Outcome::kCompleted, Outcome::kFailed, Outcome::kCancelled,
                                Outcome::kNodeFailed, Outcome::kPreempted, Outcome::kMoved})
    EXPECT_GT(tally.outcomes[outcome], 10) << "the stories must reach " << format::name_of(outcome);
}

TEST_F(Mishaps, AreTheSameForTheSameSeed) {
  const auto diary_of = [&](unsigned seed) {
    Story story(seed, folder);
    story.tell(tally);
    return story.diary();
  };
  const std::string first = diary_of(7);
  EXPECT_NE(diary_of(9), first);
  EXPECT_EQ(diary_of(7), first);
}

}  // namespace
}  // namespace muster::testing
