#pragma once

#include <functional>
#include <list>
#include <optional>
#include <string>

#include "mix.h"
#include "net/http_message.h"
#include "net/stream.h"

namespace muster {

// Connections that each submit a job of the mix, wait for the answer, and submit the next.
class Submitters {
 public:
  struct Plan {
    int connections = 0;
    Duration mean_length{};
    std::function<bool(std::int64_t sent)> wants_more;  // If not, it is asked again shortly.
  };

  Submitters(net::Loop& loop, const net::Endpoint& server, std::string token, Mix& mix, Plan plan);
  Submitters(const Submitters&) = delete;
  Submitters& operator=(const Submitters&) = delete;
  ~Submitters();

  [[nodiscard]] std::int64_t acknowledged() const { return acknowledged_; }
  [[nodiscard]] std::int64_t put_off() const { return put_off_; }
  [[nodiscard]] bool are_idle() const { return sent_ == acknowledged_; }
  [[nodiscard]] const std::optional<Error>& failure() const { return failure_; }

 private:
  struct Connection {
    explicit Connection(net::Loop& loop) : pause(loop) {}

    net::StreamPtr stream;
    net::Timer pause;
    std::optional<net::HttpParser> answer;
    std::string input;
  };

  void send(Connection& connection);
  void read(Connection& connection);
  void take(Connection& connection, const net::HttpMessage& answer);

  std::string token_;
  Mix& mix_;
  Plan plan_;
  std::list<Connection> connections_;
  std::int64_t sent_ = 0;  // Without those that were put off.
  std::int64_t acknowledged_ = 0;
  std::int64_t put_off_ = 0;
  std::optional<Error> failure_;
};

}  // namespace muster
