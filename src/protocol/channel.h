#pragma once

#include <functional>
#include <memory>
#include <string>

#include "net/stream.h"
#include "protocol/messages.h"

namespace muster::protocol {

// Messages over a stream. Destroying it closes the stream once all is sent, and no callback runs afterwards;
// a callback may itself destroy it.
class Channel {
 public:
  struct Handlers {
    std::function<void(Message)> on_message;
    std::function<void(const std::string& why)> on_lost;
  };

  // `early` holds bytes that were read along with an upgrade. Callbacks come only from the loop.
  Channel(net::Loop& loop, net::StreamPtr stream, Handlers handlers, std::string_view early = {});
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel();

  void send(const Message& message);
  // With the next, or else once the loop has its turn. A write costs more than a message.
  void send_soon(const Message& message);
  // With the next, however long that takes.
  void send_with_next(const Message& message);

  // From now on, kLongestSilence without a byte counts as a lost connection.
  void expect_heartbeats();

  [[nodiscard]] const net::Peer& peer() const;
  void leave_seat();

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace muster::protocol
