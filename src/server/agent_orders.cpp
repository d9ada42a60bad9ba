// The part of Agents that turns the core's effects into orders.
#include <algorithm>

#include "net/socket_peer.h"
#include "server/agent_session.h"
#include "server/launch.h"

namespace muster::server {

void Agents::carry_out(std::span<const control::Effect> effects) {
  constexpr std::size_t kRush = 32;
  for (const control::Effect& effect : effects) carry_out(effect, effects.size() >= kRush);
}

// In a rush, an agent hears that it may forget a task only with its next order or its heartbeat's answer.
void Agents::carry_out(const control::Effect& effect, bool is_in_a_rush) {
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
                                    const protocol::Forget order{.task = effect.task};
                                    is_in_a_rush ? session.channel.send_with_next(order)
                                                 : session.channel.send_soon(order);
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

}  // namespace muster::server
