// The part of Agents that carries tunnels, ports and output.
#include <fmt/core.h>

#include "os/unix_socket.h"
#include "server/agent_session.h"

namespace muster::server {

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
