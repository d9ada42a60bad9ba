#include "server/agents.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "model/report_checks.h"
#include "os/clock.h"
#include "os/log.h"
#include "server/agent_session.h"
#include "server/launch.h"
#include "server/meter.h"

namespace muster::server {

Agents::Agents(net::Loop& loop, const Neighbours& with, ServeTunnel serve)
    : loop_(loop),
      engine_(with.engine),
      identity_(with.identity),
      keys_(with.keys),
      auditor_(with.auditor),
      secrets_(with.secrets),
      meter_(with.meter),
      serve_tunnel_(std::move(serve)) {}

Agents::~Agents() = default;

void Agents::accept(net::StreamPtr stream, Pass pass) {
  auto session = std::make_unique<Session>(*this, std::move(stream));
  session->channel.expect_heartbeats();
  session->number = ++last_session_;
  session->pass = std::move(pass);
  sessions_.emplace(last_session_, std::move(session));
}

void Agents::receive(Session& session, protocol::Message message) {
  if (session.node.empty()) {
    // Or heartbeats could keep its right to join alive beyond its token.
    auto* hello = std::get_if<protocol::Hello>(&message);
    hello == nullptr ? close(session) : greet(session, std::move(*hello));
    return;
  }
  std::visit(protocol::Overloaded{
                 [&](protocol::Ended& ended) {
                   const TaskId task = ended.task;
                   TaskEnd end = take_end(session, std::move(ended));
                   engine_.change().task_ended(session.node, task, std::move(end), os::now());
                 },
                 [&](protocol::Heartbeat& beat) {
                   take_readings(session, std::move(beat.gpus));
                   session.channel.send(protocol::Heartbeat{});
                 },
                 [&](protocol::Health& news) {
                   if (validate(news.health))
                     engine_.change().node_health_changed(session.node, std::move(news.health), os::now());
                 },
                 [&](protocol::Activity& activity) { take_activity(session, activity); },
                 [&](protocol::OutputChunk& chunk) {
                   if (auto read = session.reads.extract(chunk.request)) read.mapped()(std::move(chunk));
                 },
                 [&](protocol::TunnelOpen& open) { open_tunnel(session, open); },
                 [&](protocol::PortOpened& opened) { take_port(session, opened); },
                 [&](protocol::Cached& cached) {
                   cached.keys.resize(std::min(cached.keys.size(), limits::kCachedInputs));
                   engine_.change().note_cached(session.node, std::move(cached.keys));
                 },
                 [&](protocol::TunnelData& data) { session.tunnels.receive(data); },
                 [&](protocol::TunnelReady& ready) { session.tunnels.receive(ready); }, [](auto&) {}},
             message);
}

void Agents::greet(Session& session, protocol::Hello hello) {
  AuditRecord record = session.pass.arrival;
  record.subject = hello.node;
  hello.report.credential = session.pass.claim.credential;
  if (const Result<> allowed = check_entry(engine_.cluster(), hello, session.pass, connected(hello.node));
      !allowed) {
    record.refusal = allowed.error().code;
    record.reason = allowed.error().message;
    auditor_.write(std::move(record));
    os::warn("refused an agent: {}", allowed.error().message);
    session.channel.send(protocol::Refusal{.error = allowed.error()});
    close(session);
    return;
  }
  // The same agent again, before its old connection was seen to be dead.
  if (const auto earlier = by_node_.find(hello.node); earlier != by_node_.end()) close(*earlier->second);

  session.channel.leave_seat();  // A node has one connection, and the nodes may outnumber the seats.
  session.node = hello.node;
  session.only_user = hello.report.only_user;
  by_node_[hello.node] = &session;
  session.channel.send(welcome());
  os::log("node {node} is up", fmt::arg("node", hello.node));
  if (!session.pass.is_proved) auditor_.write(std::move(record));

  std::vector<control::TaskStatus> tasks;
  tasks.reserve(hello.running.size() + hello.ended.size());
  for (const TaskId& task : hello.running) tasks.push_back({.task = task});
  for (protocol::Ended& ended : hello.ended) {
    tasks.push_back({.task = ended.task, .end = take_end(session, std::move(ended))});
  }
  engine_.change().node_connected(hello.node, std::move(hello.report), tasks, os::now());
  // Its checks must be there before any launch, but a chore only once it is durable.
  protocol::Care care = care_of(*engine_.cluster().find_node(hello.node), engine_.cluster().policy());
  care.chore.reset();
  send_care(session, care);
  if (session.pass.holds_a_token && !session.pass.claim.credential.empty()) confirm_enrolment(session);
}

// The agent then forgets its join token, with which whoever took the node over could join others.
void Agents::confirm_enrolment(const Session& session) {
  engine_.when_durable([this, number = session.number](const Result<>& durable) {
    if (!durable || !sessions_.contains(number)) return;
    protocol::Welcome again = welcome();
    again.is_enrolled = true;
    sessions_.at(number)->channel.send(again);
  });
}

// Keeps the tails, and puts the time on the server's clock.
TaskEnd Agents::take_end(const Session& session, protocol::Ended ended) {
  const Job* job = engine_.cluster().find(ended.task.job);
  const Task* task = job == nullptr ? nullptr : job->find_task(ended.task);
  if (task != nullptr && task->node == session.node) {
    for (OutputTail& tail : ended.tails) engine_.batch().tails.emplace_back(ended.task, std::move(tail));
  }
  ended.end.at += os::now() - ended.sent;
  return std::move(ended.end);
}

void Agents::take_readings(Session& session, std::vector<GpuReading> readings) {
  const Instant now = os::now();
  session.readings = std::move(readings);
  meter_.take(session.node, session.readings,
              std::max(std::exchange(session.read_at, now), now - protocol::kLongestSilence), now);
}

void Agents::take_activity(const Session& session, const protocol::Activity& activity) {
  const Job* job = engine_.cluster().find(activity.task.job);
  const Task* task = job == nullptr ? nullptr : job->find_task(activity.task);
  if (task == nullptr || task->end || task->node != session.node) return;
  const std::optional<Stall>& before = job->attempts.back().stall;
  const std::optional<Stall> stall = stalls_.take(*job, activity, os::now());
  if (stall.has_value() != before.has_value() || (stall && stall->stopped && !job->attempts.back().stop))
    engine_.change().note_stall(job->id, activity.task.attempt, stall, os::now());
}

void Agents::send_care(Session& session, const protocol::Care& care) {
  std::string text = protocol::frame(care);
  if (text != session.care) session.channel.send(care);
  session.care = std::move(text);
}

void Agents::follow(const Changes& changes) {
  stalls_.forget_ended(changes);
  for (const NodePtr& node : changes.nodes) {
    if (const auto session = by_node_.find(node->name); session != by_node_.end())
      send_care(*session->second, care_of(*node, engine_.cluster().policy()));
  }
}

protocol::Welcome Agents::welcome() const {
  return {.cluster = keys_.cluster,
          .epoch = keys_.epoch,
          .keep_output = engine_.cluster().config().keep_ended,
          .servers = engine_.cluster().config().servers,
          .pin = keys_.pin};
}

void Agents::welcome_again() {
  for (const auto& [node, session] : by_node_) session->channel.send(welcome());
}

void Agents::hang_up_on_all() {
  while (!sessions_.empty()) close(*sessions_.begin()->second);
}

void Agents::hang_up_on(const std::string& node) {
  if (const auto session = by_node_.find(node); session != by_node_.end()) close(*session->second);
}

void Agents::close(Session& session) {
  const auto closing = sessions_.extract(session.number);
  if (session.node.empty()) return;
  by_node_.erase(session.node);
  engine_.change().node_disconnected(session.node, os::now());
  for (auto& [request, on_chunk] : session.reads) on_chunk(std::nullopt);
  for (auto& [tunnel, on_port] : session.ports)
    on_port(fail(ErrorCode::kUnavailable, fmt::format("node {} has gone", session.node)));
}

std::span<const GpuReading> Agents::readings(const std::string& node) const {
  const auto session = by_node_.find(node);
  return session == by_node_.end() ? std::span<const GpuReading>() : session->second->readings;
}

std::optional<double> Agents::busy_gpus() const {
  std::optional<double> busy;
  for (const auto& [number, session] : sessions_) {
    for (const GpuReading& reading : session->readings) {
      if (reading.utilization) busy = busy.value_or(0) + (std::clamp(*reading.utilization, 0, 100) / 100.0);
    }
  }
  return busy;
}

}  // namespace muster::server
