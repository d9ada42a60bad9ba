#include "pretend_node.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "format/units.h"
#include "os/clock.h"
#include "os/random.h"
#include "protocol/endpoint.h"
#include "protocol/refusal.h"

namespace muster {
namespace {

constexpr int kGpus = 8;
constexpr std::int64_t kLineBytes = 26;

std::string uuid_of(const std::string& node, int index) {
  return fmt::format("GPU-{:0>8}-0000-0000-0000-{:012}", node, index);  // As long as a real one.
}

NodeReport report_of(const std::string& name, int number, const Site& site) {
  const int rack = number / site.in_a_rack;
  const int racks_in_a_block = std::max(site.in_a_rack * site.in_a_rack / 8, 2);
  NodeReport report{.agent_id = name,
                    .boot_id = name,
                    .generation = NodeReport::kGeneration,
                    .hardware = {.cpus = kOneCpu * 128,
                                 .memory = kGibibyte * 2048,
                                 .gpus = Gpus{kGpus},
                                 .gpu_type = "h100",
                                 .gpu_memory = kGibibyte * 80},
                    .labels = {{"rack", fmt::format("r{}", rack + 1)},
                               {"block", fmt::format("b{}", (rack / racks_in_a_block) + 1)}},
                    .address = fmt::format("127.{}.{}.1", number / 256 % 256, number % 256)};
  for (int index = 0; index < kGpus; ++index)
    report.hardware.cards.edit().push_back(
        {.uuid = uuid_of(name, index), .name = "NVIDIA H100 80GB HBM3", .memory = kGibibyte * 80});
  return report;
}

Duration length_of(const Command& command) {
  const bool sleeps = command.words.size() >= 2 && command.words[0] == "sleep";
  return sleeps ? format::parse_duration(command.words[1] + "s").value_or(0s) : 0s;
}

int variable(const protocol::Launch& launch, const std::string& name, int otherwise) {
  const auto found = launch.env.find(name);
  return found == launch.env.end()
             ? otherwise
             : static_cast<int>(format::parse_integer(found->second, 0, 255).value_or(otherwise));
}

// Every line is as long as the others, so that any part of the output can be made on demand.
std::string output_between(std::int64_t from, std::int64_t to) {
  std::string text;
  for (std::int64_t line = from / kLineBytes; line * kLineBytes < to; ++line) {
    const auto step = static_cast<double>(line);
    text += fmt::format("step {:>7}  loss {:.4f}\n", line,
                        1.9 + (6 / std::sqrt(1 + (step / 9))) + (std::sin(step * step) / 25));
  }
  return text.substr(std::min<std::size_t>(from % kLineBytes, text.size()));
}

}  // namespace

PretendNode::Task::Task(net::Loop& loop, const protocol::Launch& launch)
    : timer(loop),
      cards(launch.cards),
      start(os::now()),
      busy(variable(launch, "BUSY", 90)),
      is_in_a_gang(variable(launch, "MUSTER_NODE_COUNT", 2) > 1) {}

PretendNode::PretendNode(net::Loop& loop, const Site& site, int number, Census& census,
                         std::function<void()> on_joined)
    : loop_(loop),
      site_(site),
      number_(number),
      name_(fmt::format("n{:0{}}", number + 1, std::to_string(site.nodes).size())),
      census_(census),
      on_joined_(std::move(on_joined)),
      pulse_(loop) {
  dial();
}

void PretendNode::dial() {
  net::HttpMessage request{
      .method = "GET",
      .target = std::string(protocol::kAgentPath),
      .headers = {{"Connection", "Upgrade"}, {"Upgrade", std::string(protocol::kUpgrade)}}};
  if (!site_.join_token.empty()) request.headers.emplace_back("Authorization", "Bearer " + site_.join_token);
  call_.emplace(loop_, site_.server, request, 30s,
                net::HttpCall::Handlers{.on_upgrade = std::bind_front(&PretendNode::greet, this),
                                        .on_done = [this](const Result<net::HttpMessage>& answer) {
                                          const Error why =
                                              answer ? protocol::refusal_in(*answer) : answer.error();
                                          const bool has_joined = !on_joined_;
                                          has_joined&& why.code == ErrorCode::kUnavailable ? dial_again()
                                                                                           : give_up(why);
                                        }});
}

// As a real agent does once its pauses have grown.
void PretendNode::dial_again() {
  channel_.reset();
  pulse_.after(1s + Duration(os::random_below(1000)), [this] { dial(); });
}

void PretendNode::greet(net::StreamPtr stream, const std::string& early) {
  channel_.emplace(loop_, std::move(stream),
                   protocol::Channel::Handlers{.on_message = std::bind_front(&PretendNode::receive, this),
                                               .on_lost =
                                                   [this](const std::string&) {
                                                     ++census_.cut_off;
                                                     dial_again();
                                                   }},
                   early);
  channel_->expect_heartbeats();
  protocol::Hello hello{.node = name_, .report = report_of(name_, number_, site_)};
  for (const auto& [id, task] : tasks_) hello.running.push_back(id);
  for (const auto& [id, ended] : ended_) hello.ended.emplace_back(ended).sent = os::now();
  send(std::move(hello));
  // Spread out, as a real cluster's are.
  pulse_.after(protocol::kHeartbeatInterval * number_ / site_.nodes, [this] { beat(); });
}

void PretendNode::receive(const protocol::Message& message) {
  std::visit(protocol::Overloaded{[&](const protocol::Welcome&) {
                                    if (const auto joined = std::exchange(on_joined_, nullptr)) joined();
                                  },
                                  [&](const protocol::Refusal& refusal) { give_up(refusal.error); },
                                  [&](const protocol::Launch& launch) { start(launch); },
                                  [&](const protocol::Halt& halt) {
                                    end(halt.task, {.cause = Ending::kStopped, .signal = halt.signal});
                                  },
                                  [&](const protocol::Forget& order) { forget(order.task); },
                                  [&](const protocol::ReadOutput& read) { answer(read); },
                                  [&](const protocol::CancelRead& cancel) { reads_.erase(cancel.request); },
                                  [](const auto&) {}},
             message);
}

void PretendNode::start(const protocol::Launch& launch) {
  const auto [task, is_new] = tasks_.try_emplace(launch.task, loop_, launch);
  if (!is_new) return;
  ++census_.started;
  task->second.timer.after(
      length_of(launch.command), [this, id = launch.task, code = variable(launch, "EXIT", 0)] {
        end(id, {.exit_code = code, .message = code == 0 ? "" : fmt::format("exited with code {}", code)});
      });
  if (variable(launch, "DEGRADE", 0) == 0 || launch.cards == GpuSet{}) return;
  const Evidence evidence{
      .text = "its corrected memory errors are rising fast", .points = 55, .at = os::now()};
  channel_->send(protocol::Health{.health = {.gpus = {{.index = launch.cards.first(),
                                                       .grade = GpuGrade::kDegrading,
                                                       .score = GpuHealth::kFullScore - evidence.points,
                                                       .since = evidence.at,
                                                       .evidence = {evidence}}}}});
}

void PretendNode::end(TaskId id, TaskEnd how) {
  constexpr std::int64_t kTailLines = 40;
  const auto task = tasks_.extract(id);
  if (!task) return;
  ++census_.ended;
  const Instant now = how.at = os::now();
  protocol::Ended ended{.task = id, .end = std::move(how), .sent = now};
  if (const std::int64_t lines = (now - task.mapped().start) / 1s; lines > 0) {
    const std::int64_t from = std::max<std::int64_t>(lines - kTailLines, 0) * kLineBytes;
    ended.tails.push_back({.offset = from, .text = output_between(from, lines * kLineBytes)});
  }
  send(ended);
  ended_.emplace(id, std::move(ended));
}

void PretendNode::forget(const TaskId& id) {
  const auto ended = ended_.extract(id);
  if (ended && id.rank == 0)
    ++(ended.mapped().end.cause == Ending::kStopped ? census_.evicted : census_.completed);
}

void PretendNode::send(const protocol::Message& message) {
  if (channel_) channel_->send(message);
}

void PretendNode::answer(const protocol::ReadOutput& read) {
  protocol::OutputChunk chunk{.request = read.request, .last = true};
  if (const auto task = tasks_.find(read.task); task != tasks_.end()) {
    const std::int64_t size = (os::now() - task->second.start) / 1s * kLineBytes;
    chunk.offset = std::max(read.offset, size - read.last.value_or(size));
    chunk.bytes = output_between(*chunk.offset, size);
    chunk.last = !read.wait;
  } else if (!read.wait) {
    chunk.error = Error{.code = ErrorCode::kNotFound, .message = "the node no longer has the output"};
  }
  if (!chunk.last && chunk.bytes.empty()) {
    reads_.try_emplace(read.request, loop_).first->second.after(1s, [this, read] { answer(read); });
    return;
  }
  send(std::move(chunk));
  reads_.erase(std::int64_t{read.request});
}

void PretendNode::beat() {
  protocol::Heartbeat heartbeat;
  heartbeat.gpus.reserve(kGpus);
  for (int index = 0; index < kGpus; ++index)
    heartbeat.gpus.push_back({.uuid = uuid_of(name_, index),
                              .utilization = 0,
                              .memory_used = Bytes{0},
                              .temperature = 32,
                              .watts = 70});
  for (const auto& [id, task] : tasks_) {
    // It warms up, and then pauses now and then, as if to save its work.
    const auto age = static_cast<double>((os::now() - task.start) / 1s);
    const double effort =
        std::min(age / 15, 1.0) *
        (std::fmod(age, 100 + task.busy) > 90 + task.busy ? 0.3 : 0.96 + (std::sin(age / 7) / 25));
    const int busy = static_cast<int>(task.busy * effort);
    for (const int index : task.cards.indices())
      heartbeat.gpus[index] = {.uuid = std::move(heartbeat.gpus[index].uuid),
                               .utilization = busy,
                               .memory_used = kGibibyte * (4 + (task.busy * 7 / 10)),
                               .temperature = 35 + (busy * 2 / 5),
                               .watts = 70 + (busy * 6),
                               .nvlink_rate = task.cards.size() > Gpus{1} ? busy * 1'500'000'000LL : 0,
                               .network_rate = task.is_in_a_gang ? busy * 220'000'000LL : 0};
  }
  send(std::move(heartbeat));
  pulse_.after(protocol::kHeartbeatInterval, [this] { beat(); });
}

void PretendNode::give_up(const Error& why) {
  if (!census_.failure) census_.failure = Error{.message = name_ + ": " + why.message, .hint = why.hint};
  loop_.stop();
}

}  // namespace muster
