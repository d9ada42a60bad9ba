#pragma once

#include <memory>
#include <string>

#include "net/http_message.h"
#include "net/loop.h"
#include "server/agents.h"

namespace muster::server {

// One GET to a port of a node, through its agent. A user's program answers, so the answer's size and time are
// bounded. Destroying it hangs up.
class PortCall {
 public:
  struct Request {
    std::string node;
    int port = 0;
    std::string path;  // If empty, it only connects.
    Duration timeout{};
  };
  // Gets the body of a 2xx. It is called from the loop, once, and may destroy the call.
  using Done = std::move_only_function<void(Result<std::string>)>;

  PortCall(net::Loop& loop, Agents& agents, const Request& request, Done done);
  PortCall(const PortCall&) = delete;
  PortCall& operator=(const PortCall&) = delete;
  ~PortCall();

 private:
  [[nodiscard]] net::StreamPtr begin(net::Loop& loop, const Request& request);
  void take(std::string_view bytes);
  void conclude(Result<std::string> result);

  Done done_;
  net::Timer ending_;
  net::StreamPtr stream_;
  net::HttpParser parser_{net::HttpParser::Kind::kResponse};
  std::string input_;
  std::size_t received_ = 0;
  std::shared_ptr<void> alive_ = std::make_shared<bool>();
};

}  // namespace muster::server
