#include "agent/liaison.h"

#include <utility>

#include "model/text.h"
#include "net/socket_peer.h"
#include "os/clock.h"
#include "os/log.h"

namespace muster::agent {

Liaison::Liaison(net::Loop& loop, Workplace& workplace, Membership membership, const net::Endpoint& servers)
    : workplace_(workplace),
      membership_(std::move(membership)),
      is_local_(!servers.unix_path.empty()),
      uplink_(loop, servers, membership_.credentials(),
              {.on_connected = std::bind_front(&Liaison::say_hello, this),
               .on_message = std::bind_front(&Liaison::receive, this),
               .on_down = std::bind_front(&Liaison::on_down, this)}),
      heartbeat_(loop) {
  learn_of_servers();
}

void Liaison::start() {
  uplink_.dial();
  beat();
}

void Liaison::tell_of_end(protocol::Ended ended) {
  ended.sent = os::now();
  uplink_.send(std::move(ended));
}

void Liaison::tell_of_health(const NodeHealth& health) {
  if (std::exchange(told_, health) != health) uplink_.send(protocol::Health{.health = health});
}

void Liaison::say_hello(const net::Peer& server) {
  protocol::Hello hello{.node = membership_.name,
                        .report = workplace_.report(),
                        .running = workplace_.running(),
                        .ended = workplace_.ended()};
  hello.report.address = server.local_address.empty() ? "127.0.0.1" : server.local_address;
  hello.report.interfaces = net::interface_addresses();
  for (protocol::Ended& ended : hello.ended) ended.sent = os::now();
  told_ = hello.report.health;
  uplink_.send(std::move(hello));
  uplink_.beat({.gpus = workplace_.readings()});
}

void Liaison::receive(protocol::Message message) {
  const auto* launch = std::get_if<protocol::Launch>(&message);
  if (const auto* welcome = std::get_if<protocol::Welcome>(&message)) {
    accept(*welcome);
  } else if (launch == nullptr || !workplace_.knows(launch->task)) {
    workplace_.obey(message);
  }
}

void Liaison::accept(const protocol::Welcome& welcome) {
  const bool same_cluster = welcome.cluster == membership_.cluster;
  if (same_cluster && welcome.epoch < membership_.epoch) {
    uplink_.drop(
        {.code = ErrorCode::kUnavailable, .message = "that server has been replaced by a later one"});
    return;
  }
  membership_.cluster = welcome.cluster;
  membership_.epoch = welcome.epoch;
  membership_.other_servers = joined(welcome.servers, ",");
  membership_.take_pin(welcome.pin);
  if (welcome.is_enrolled) membership_.token.clear();
  uplink_.use(membership_.credentials(), welcome.pin);
  learn_of_servers();
  if (!joined_ || !troubles_.empty())
    os::log("joined {server} as node {node}", fmt::arg("server", membership_.server),
            fmt::arg("node", membership_.name));
  joined_ = true;
  troubles_.clear();
  uplink_.settle();
  workplace_.joined(membership_, welcome, !same_cluster);
}

void Liaison::learn_of_servers() {
  if (membership_.other_servers.empty() || is_local_) return;
  if (const auto others = membership_.endpoint_at(membership_.other_servers)) uplink_.add(*others);
}

void Liaison::on_down(const Error& why) {
  workplace_.disconnected();
  if (!joined_ && why.code != ErrorCode::kUnavailable) {
    workplace_.refused(why);
  } else if (troubles_.insert(why.message).second) {
    os::warn("not connected to {server}, and trying on: {why}", fmt::arg("server", membership_.server),
             fmt::arg("why", to_text(why)));
  }
}

void Liaison::beat() {
  uplink_.beat({.gpus = workplace_.readings()});
  heartbeat_.after(protocol::kHeartbeatInterval, [this] { beat(); });
}

}  // namespace muster::agent
