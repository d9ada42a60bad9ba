#pragma once

#include <deque>

#include "protocol/messages.h"

namespace muster::protocol {

// One end of a conversation that outlives its connections, so that a step is none the worse for a restart of
// the server or an agent. Each message arrives once and in order: it is kept until the other end has counted
// it, and each connection begins with both ends' counts. Does no I/O.
class StepLink {
 public:
  void connected();
  void disconnected();

  void send(const Message& message);
  // An error means that the other end is not the one that we have been talking to.
  [[nodiscard]] Result<std::vector<Message>> receive(std::string_view bytes);

  // What is to be written to the connection. Erase what has been.
  [[nodiscard]] std::string& outgoing() { return outgoing_; }
  // Bytes that the other end has yet to count.
  [[nodiscard]] std::size_t backlog() const { return backlog_; }

 private:
  [[nodiscard]] Result<> take(const StepAck& ack);

  std::deque<std::string> uncounted_;
  std::size_t backlog_ = 0;
  std::int64_t counted_ = 0;
  std::int64_t received_ = 0;
  bool in_step_ = false;  // The other end has said, on this connection, where it stands.
  FrameReader frames_;
  std::string outgoing_;
};

}  // namespace muster::protocol
