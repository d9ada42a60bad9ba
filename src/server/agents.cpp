#include "server/agents.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "model/report_checks.h"
#include "net/socket_peer.h"
#include "os/clock.h"
#include "os/log.h"
#include "os/unix_socket.h"
#include "protocol/channel.h"
#include "protocol/tunnels.h"
#include "server/launch.h"
#include "server/meter.h"

namespace muster::server {

struct Agents::Session {
  Session(Agents& agents, net::StreamPtr stream)
      : channel(
            agents.loop_, std::move(stream),
            {.on_message = [&agents, this](protocol::Message got) { agents.receive(*this, std::move(got)); },
             .on_lost =
                 [&agents, this](const std::string& why) {
                   if (!node.empty())
                     os::log("node {node} is down: {why}", fmt::arg("node", node), fmt::arg("why", why));
                   agents.close(*this);
                 }}) {}

  protocol::Channel channel;
  protocol::Tunnels tunnels{channel};
  std::int64_t number = 0;
  std::string node;
  Pass pass;
  std::string care;  // As it was last sent.
  std::optional<Uid> only_user;
  std::vector<GpuReading> readings;
  Instant read_at = os::now();
  std::map<std::int64_t, OnChunk> reads;
  std::map<std::int64_t, OnPort> ports;  // That are being opened.
  std::set<TaskId> preparing;            // Their secrets are being fetched.
};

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

void Agents::open_tunnel(Session& session, const protocol::TunnelOpen& open) {
  auto ends = os::socket_pair();
  if (!ends) {
    session.channel.send(protocol::TunnelData{.tunnel = open.tunnel});
    return;
  }
  const bool vouches = session.only_user.value_or(open.user.uid) == open.user.uid;
  session.tunnels.attach(open.tunnel, net::adopt(loop_, std::move(ends->first)));
  serve_tunnel_(net::adopt(loop_, std::move(ends->second)),
                {.user = vouches ? std::optional(open.user) : std::nullopt, .node = session.node});
}

void Agents::carry_out(const control::Effect& effect) {
  const auto found = by_node_.find(effect.node);
  if (found == by_node_.end()) return;
  Session& session = *found->second;
  std::visit(protocol::Overloaded{[&](control::StartTask) { launch(session, effect.task); },
                                  [&](control::StopTask stop) { halt(session, effect.task, stop); },
                                  [&](control::RetimeTask) { retime(session, effect.task); },
                                  [&](control::SignalOrder order) {
                                    session.channel.send(protocol::SendSignal{.task = effect.task,
                                                                              .signal = order.signal,
                                                                              .target = order.target,
                                                                              .step = order.step,
                                                                              .grace = order.grace});
                                  },
                                  [&](control::ForgetTask) {
                                    session.channel.send_soon(protocol::Forget{.task = effect.task});
                                  }},
             effect.order);
}

void Agents::launch(Session& session, const TaskId& task) {
  const Job* job = engine_.cluster().find(task.job);
  if (job == nullptr || (job->spec->secrets.empty() && job->spec->secret_files.empty())) {
    launch_with(session, task, {});
    return;
  }
  session.preparing.insert(task);
  secrets_.fetch(*job, [this, number = session.number, task](const Result<Secrets::Values>& secrets) {
    const auto found = sessions_.find(number);
    if (found == sessions_.end() || found->second->preparing.erase(task) == 0) return;
    launch_with(*found->second, task, secrets);
    if (const Job* now = engine_.cluster().find(task.job);
        now != nullptr && !task.is_fetch() && now->attempts.back().retimed)
      retime(*found->second, task);
  });
}

void Agents::launch_with(Session& session, const TaskId& task, const Result<Secrets::Values>& secrets) {
  const control::Cluster& cluster = engine_.cluster();
  const Job* job = cluster.find(task.job);
  if (job == nullptr) return;
  // During the commit, the node may have come back from a restart and had the task written off.
  if (task.is_fetch() ? job->ended() : job->find_task(task) == nullptr || job->find_task(task)->end) return;
  const Node& node = *cluster.find_node(session.node);
  protocol::Launch order =
      task.is_fetch() ? fetch_of(*job, cluster.config()) : launch_of(*job, task, node, site_for(*job));
  const Result<> ready = secrets ? add_confinement(order, *job, node, cluster.policy(), *secrets)
                                 : std::unexpected(secrets.error());
  if (ready) {
    session.channel.send(std::move(order));
    return;
  }
  const TaskEnd end{.cause = Ending::kUnprepared, .at = os::now(), .message = to_text(ready.error())};
  engine_.change().task_ended(session.node, task, end, os::now());
}

LaunchSite Agents::site_for(const Job& job) const {
  const Attempt& attempt = job.attempts.back();
  return {.config = engine_.cluster().config(),
          .master_address = reachable(attempt.master_address, attempt),
          .job_token = identity_.job_token(job.id, static_cast<int>(job.attempts.size())),
          .address_of = [this, &attempt](const std::string& name) {
            return reachable(engine_.cluster().find_node(name)->address, attempt);
          }};
}

void Agents::halt(Session& session, const TaskId& task, const control::StopTask& stop) {
  if (session.preparing.erase(task) > 0) {
    const TaskEnd end{.cause = Ending::kStopped, .at = os::now(), .message = "was stopped before it started"};
    engine_.change().task_ended(session.node, task, end, os::now());
    return;
  }
  protocol::Halt order{
      .task = task, .signal = stop.signal, .grace = stop.grace, .saves_first = stop.saves_first};
  const Job* job = engine_.cluster().find(task.job);
  if (job != nullptr && job->find_task(task) != nullptr) {
    const Attempt& attempt = job->attempts[task.attempt - 1];
    if (attempt.stop) order.notice = stop_notice(*job, task, attempt.stop->outcome);
    order.sends_outputs = attempt.last_word && !job->cancelling && !job->spec->staging.outputs.empty();
  }
  session.channel.send(std::move(order));
}

void Agents::retime(Session& session, const TaskId& task) {
  const Job* job = engine_.cluster().find(task.job);
  if (job == nullptr || std::ssize(job->attempts) != task.attempt) return;
  protocol::Retime order{.task = task,
                         .suspended = job->attempts.back().suspended.has_value(),
                         .hook = engine_.cluster().config().suspend_hook};
  if (const std::optional<Instant> limit = job->limit_at())
    order.left = std::max<Duration>(*limit - os::now(), 0s);
  session.channel.send(std::move(order));
}

void Agents::open_step(const std::string& node, const TaskId& task, int step, net::StreamPtr stream) {
  Session& session = *by_node_.at(node);
  session.channel.send(protocol::OpenStep{.tunnel = --last_tunnel_, .task = task, .step = step});
  session.tunnels.attach(last_tunnel_, std::move(stream));
}

void Agents::open_port(const std::string& node, int port, OnPort on_port) {
  const auto session = by_node_.find(node);
  if (session == by_node_.end()) {
    on_port(fail(ErrorCode::kUnavailable, fmt::format("node {} is not connected", node)));
  } else if (engine_.cluster().find_node(node)->report.is_before(NodeReport::kStaging)) {
    on_port(fail(ErrorCode::kConflict, fmt::format("the agent of {} is too old to relay a port", node)));
  } else {
    session->second->ports.emplace(--last_tunnel_, std::move(on_port));
    session->second->channel.send(protocol::OpenPort{.tunnel = last_tunnel_, .port = port});
  }
}

void Agents::take_port(Session& session, const protocol::PortOpened& opened) {
  auto waiting = session.ports.extract(opened.tunnel);
  if (!waiting) return;
  if (opened.error) {
    waiting.mapped()(std::unexpected(*opened.error));
  } else if (net::StreamPtr stream = waiting.mapped()({})) {
    session.tunnels.attach(opened.tunnel, std::move(stream));
  } else {
    session.channel.send(protocol::TunnelData{.tunnel = opened.tunnel});
  }
}

// A node on the server's own machine may know itself only as 127.0.0.1. Other machines reach it where they
// reach the server.
std::string Agents::reachable(const std::string& address, const Attempt& attempt) const {
  if (!net::is_loopback(address)) return address;
  for (const Task& task : attempt.tasks) {
    const auto session = by_node_.find(task.node);
    if (session == by_node_.end()) continue;
    const std::string& server = session->second->channel.peer().local_address;
    if (!server.empty() && !net::is_loopback(server)) return server;
  }
  return address;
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

std::int64_t Agents::read_output(const std::string& node, protocol::ReadOutput request, OnChunk on_chunk) {
  Session& session = *by_node_.at(node);
  request.request = ++last_read_;
  session.reads.emplace(last_read_, std::move(on_chunk));
  session.channel.send(std::move(request));
  return last_read_;
}

void Agents::cancel_read(const std::string& node, std::int64_t request) {
  const auto session = by_node_.find(node);
  if (session != by_node_.end() && session->second->reads.erase(request) > 0) {
    session->second->channel.send(protocol::CancelRead{.request = request});
  }
}

}  // namespace muster::server
