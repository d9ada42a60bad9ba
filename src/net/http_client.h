#pragma once

#include <functional>
#include <memory>
#include <string>

#include "net/http_message.h"
#include "net/stream.h"

namespace muster::net {

// One request, on a connection of its own or one that an earlier call has left open. Destroying it hangs up,
// and no callback runs afterwards.
class HttpCall {
 public:
  struct Handlers {
    // If set, a 200's body is passed here as it arrives (first with the head alone), and is not kept.
    std::function<void(const HttpMessage& piece)> on_piece;
    // If set, takes the connection over after a 101, with the bytes that followed it.
    std::function<void(StreamPtr stream, std::string rest)> on_upgrade;
    // If set, takes a connection that is fit for another request, before `on_done`.
    std::function<void(StreamPtr stream)> on_idle;
    // Unless the connection was upgraded. A lost connection is kUnavailable.
    std::function<void(Result<HttpMessage>)> on_done;
  };

  // Gives up after `patience` without a byte; zero waits for ever.
  HttpCall(Loop& loop, const Endpoint& endpoint, const HttpMessage& request, Duration patience,
           Handlers handlers, StreamPtr open = nullptr);
  HttpCall(const HttpCall&) = delete;
  HttpCall& operator=(const HttpCall&) = delete;
  ~HttpCall();

  // Whether the server may have received the request.
  [[nodiscard]] bool connected() const;

 private:
  class State;
  std::shared_ptr<State> state_;
};

}  // namespace muster::net
