#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "net/http_client.h"
#include "protocol/channel.h"
#include "protocol/tunnels.h"

namespace muster::agent {

// The agent's one connection to the server. It dials until it is destroyed, and carries local users'
// requests.
class Uplink {
 public:
  struct Hooks {
    std::function<void(const net::Peer&)> on_connected;
    std::function<void(protocol::Message)> on_message;
    // After each failed try and each lost connection.
    std::function<void(const Error&)> on_down;
  };

  Uplink(net::Loop& loop, net::Endpoint server, std::string token, Hooks hooks);
  ~Uplink();

  void dial();
  // Hangs up, and dials again after a pause.
  void drop(const Error& why);
  // The server has accepted us, so the next pause can be short.
  void settle() { pause_ = kShortestPause; }

  // Dropped while there is no connection.
  void send(const protocol::Message& message);
  // Requires: it came from the agent's Unix socket.
  void carry(net::StreamPtr local);
  // Ends a tunnel that the server has opened in that connection, or else closes it. Requires: it is
  // connected.
  void join(std::int64_t tunnel, Result<os::Fd> connection);

 private:
  static constexpr Duration kShortestPause = 50ms;
  struct Link;

  void connected(net::StreamPtr stream, std::string_view early);
  void receive(protocol::Message message);

  net::Loop& loop_;
  net::Endpoint server_;
  std::string token_;
  Hooks hooks_;
  std::optional<net::HttpCall> dialling_;
  std::unique_ptr<Link> link_;
  std::int64_t last_tunnel_ = 0;
  Duration pause_ = kShortestPause;
  net::Timer redial_;
};

}  // namespace muster::agent
