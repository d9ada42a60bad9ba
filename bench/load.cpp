// Many nodes in one process. They speak the real protocol to the server on this machine, and their tasks are
// only timers.
#include <fmt/core.h>

#include <list>
#include <map>
#include <span>

#include "format/units.h"
#include "model/limits.h"
#include "net/http_client.h"
#include "os/clock.h"
#include "os/process.h"
#include "protocol/channel.h"
#include "protocol/endpoint.h"
#include "protocol/refusal.h"

namespace muster {
namespace {

constexpr int kGpus = 8;

struct Census {
  int joined = 0;
  std::int64_t started = 0;
  std::int64_t ended = 0;
  std::optional<Error> failure;
};

NodeReport report_of(const std::string& name, int number) {
  NodeReport report{
      .agent_id = name,
      .boot_id = name,
      .generation = NodeReport::kGeneration,
      .hardware = {.cpus = kOneCpu * 128,
                   .memory = kGibibyte * 2048,
                   .gpus = Gpus{kGpus},
                   .gpu_type = "h100",
                   .gpu_memory = kGibibyte * 80},
      .labels = {{"rack", fmt::format("r{}", number / 16)}, {"block", fmt::format("b{}", number / 512)}},
      .address = "127.0.0.1"};
  for (int index = 0; index < kGpus; ++index)
    report.hardware.cards.push_back(
        {.uuid = fmt::format("GPU-{}-{}", name, index), .name = "H100", .memory = kGibibyte * 80});
  return report;
}

// `sleep 1.5` takes that many seconds, and anything else no time.
Duration length_of(const Command& command) {
  const bool sleeps = command.words.size() == 2 && command.words[0] == "sleep";
  return sleeps ? format::parse_duration(command.words[1] + "s").value_or(0s) : 0s;
}

class PretendNode {
 public:
  PretendNode(net::Loop& loop, const net::Endpoint& server, int number, Census& census,
              std::function<void()> on_joined)
      : loop_(loop),
        number_(number),
        name_(fmt::format("n{:05}", number + 1)),
        census_(census),
        on_joined_(std::move(on_joined)),
        pulse_(loop) {
    const net::HttpMessage request{
        .method = "GET",
        .target = std::string(protocol::kAgentPath),
        .headers = {{"Connection", "Upgrade"}, {"Upgrade", std::string(protocol::kUpgrade)}}};
    call_.emplace(loop, server, request, 30s,
                  net::HttpCall::Handlers{.on_upgrade = std::bind_front(&PretendNode::greet, this),
                                          .on_done = [this](const Result<net::HttpMessage>& answer) {
                                            give_up(answer ? protocol::refusal_in(*answer) : answer.error());
                                          }});
  }

 private:
  struct Task {
    Task(net::Loop& loop, GpuSet held) : timer(loop), cards(held) {}
    net::Timer timer;
    GpuSet cards;
  };

  void greet(net::StreamPtr stream, const std::string& early) {
    channel_.emplace(
        loop_, std::move(stream),
        protocol::Channel::Handlers{.on_message = std::bind_front(&PretendNode::receive, this),
                                    .on_lost = [this](const std::string& why) { give_up({.message = why}); }},
        early);
    channel_->send(protocol::Hello{.node = name_, .report = report_of(name_, number_)});
    // Spread out, as a real cluster's are.
    pulse_.after(Duration{number_} % protocol::kHeartbeatInterval, [this] { beat(); });
  }

  void receive(const protocol::Message& message) {
    std::visit(
        protocol::Overloaded{[&](const protocol::Welcome&) {
                               if (const auto joined = std::exchange(on_joined_, nullptr)) joined();
                             },
                             [&](const protocol::Refusal& refusal) { give_up(refusal.error); },
                             [&](const protocol::Launch& launch) { start(launch); },
                             [&](const protocol::Halt& halt) {
                               end(halt.task, {.cause = Ending::kStopped, .signal = halt.signal});
                             },
                             [&](const protocol::ReadOutput& read) {
                               channel_->send(protocol::OutputChunk{.request = read.request, .last = true});
                             },
                             [](const auto&) {}},
        message);
  }

  void start(const protocol::Launch& launch) {
    const auto [task, is_new] = tasks_.try_emplace(launch.task, loop_, launch.cards);
    if (!is_new) return;
    ++census_.started;
    task->second.timer.after(length_of(launch.command),
                             [this, id = launch.task] { end(id, {.exit_code = 0}); });
  }

  void end(TaskId task, TaskEnd how) {
    if (tasks_.erase(task) == 0) return;
    ++census_.ended;
    const Instant now = how.at = os::now();
    channel_->send(protocol::Ended{.task = task, .end = std::move(how), .sent = now});
  }

  void beat() {
    GpuSet held;
    for (const auto& [id, task] : tasks_) held = held + task.cards;
    protocol::Heartbeat heartbeat;
    for (int index = 0; index < kGpus; ++index)
      heartbeat.gpus.push_back(
          {.uuid = fmt::format("GPU-{}-{}", name_, index), .utilization = held.contains(index) ? 90 : 0});
    channel_->send(heartbeat);
    pulse_.after(protocol::kHeartbeatInterval, [this] { beat(); });
  }

  void give_up(const Error& why) {
    if (!census_.failure) census_.failure = Error{.message = name_ + ": " + why.message, .hint = why.hint};
    loop_.stop();
  }

  net::Loop& loop_;
  int number_;
  std::string name_;
  Census& census_;
  std::function<void()> on_joined_;
  std::optional<net::HttpCall> call_;
  std::optional<protocol::Channel> channel_;
  std::map<TaskId, Task> tasks_;
  net::Timer pulse_;
};

Result<> run(std::span<char*> arguments) {
  constexpr int kAtOnce = 64;
  if (arguments.size() != 3) return fail(ErrorCode::kInvalid, "usage: bench_load SOCKET NODES DURATION");
  const Result<net::Endpoint> server = protocol::parse_endpoint(std::string("unix:") + arguments[0], "");
  MUSTER_TRY(server);
  const Result<std::int64_t> wanted = format::parse_integer(arguments[1], 1, limits::kNodes);
  MUSTER_TRY(wanted);
  const Result<Duration> length = format::parse_duration(arguments[2]);
  MUSTER_TRY(length);

  os::raise_open_file_limit();
  net::Loop loop;
  Census census;
  std::list<PretendNode> nodes;
  const std::function<void()> add_node = [&] {
    if (std::ssize(nodes) == *wanted) return;
    nodes.emplace_back(loop, *server, static_cast<int>(nodes.size()), census, [&] {
      if (++census.joined == *wanted)
        std::ignore = os::write_all(1, fmt::format("{} nodes have joined\n", *wanted));
      add_node();
    });
  };
  for (int first = 0; first < kAtOnce; ++first) add_node();
  net::Timer end(loop);
  end.after(*length, [&] { loop.stop(); });
  loop.run();
  fmt::print("{} tasks started, and {} ended\n", census.started, census.ended);
  return census.failure ? Result<>(std::unexpected(*census.failure)) : Result<>();
}

}  // namespace
}  // namespace muster

int main(int count, char** arguments) {  // NOLINT(bugprone-exception-escape)
  const muster::Result<> done = muster::run({arguments + 1, arguments + count});
  if (!done) fmt::print(stderr, "bench_load: {}\n", to_text(done.error()));
  return done ? 0 : 1;
}
