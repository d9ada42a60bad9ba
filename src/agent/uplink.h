#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "net/http_client.h"
#include "protocol/channel.h"
#include "protocol/tunnels.h"

namespace muster::agent {

// The agent's one connection to the server. It dials until it is destroyed, and carries local users'
// requests. Of several servers only the leader listens, so it dials them all, and again the others when its
// own is slow.
class Uplink {
 public:
  struct Hooks {
    std::function<void(const net::Peer&)> on_connected;
    std::function<void(protocol::Message)> on_message;
    // After each failed try and each lost connection.
    std::function<void(const Error&)> on_down;
  };

  Uplink(net::Loop& loop, const net::Endpoint& servers, net::Headers credentials, Hooks hooks);
  ~Uplink();

  void dial();
  // Hangs up, and dials again after a pause. Requires: it is connected.
  void drop(const Error& why);
  // The server has accepted us, so the next pause can be short.
  void settle();
  // Those that it knows already are left as they are.
  void add(const net::Endpoint& servers);
  // From the next connection on. An empty pin changes nothing.
  void use(net::Headers credentials, const std::string& pin);

  [[nodiscard]] bool is_connected() const { return link_ != nullptr; }
  // Dropped while there is no connection.
  void send(const protocol::Message& message);
  // The server answers each.
  void beat(protocol::Heartbeat heartbeat);
  // Requires: it came from the agent's Unix socket.
  void carry(net::StreamPtr local);
  // Ends a tunnel that the server has opened in that connection, or else closes it. Requires: it is
  // connected.
  void join(std::int64_t tunnel, Result<os::Fd> connection);

  // Likewise to a port of this machine's loopback, and tells the server how that went.
  void open_port(const protocol::OpenPort& wanted, bool by_ipv6 = false);

 private:
  static constexpr Duration kShortestPause = 50ms;
  struct Link;
  struct Dialler;

  void dial(Dialler& server);
  void dial_later(Dialler& server);
  void failed(Dialler& server, const Error& why);
  void connected(Dialler& server, net::StreamPtr stream, std::string_view early);
  void receive(protocol::Message message);
  void stop_dialling();

  net::Loop& loop_;
  net::Headers credentials_;
  Hooks hooks_;
  std::vector<std::unique_ptr<Dialler>> servers_;
  std::unique_ptr<Link> link_;
  std::int64_t last_tunnel_ = 0;
  bool awaits_answer_ = false;
  net::Timer doubt_;
};

}  // namespace muster::agent
