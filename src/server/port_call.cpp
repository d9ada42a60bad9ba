#include "server/port_call.h"

#include <fmt/core.h>

#include "model/text.h"
#include "os/unix_socket.h"

namespace muster::server {

PortCall::PortCall(net::Loop& loop, Agents& agents, const Request& request, Done done)
    : done_(std::move(done)), ending_(loop) {
  ending_.after(request.timeout, [this, timeout = request.timeout] {
    conclude(fail(ErrorCode::kUnavailable, "it did not answer within " + to_text(timeout)));
  });
  agents.open_port(
      request.node, request.port,
      [this, &loop, request, alive = std::weak_ptr(alive_)](const Result<>& opened) -> net::StreamPtr {
        if (alive.expired()) return nullptr;
        if (opened && !request.path.empty()) return begin(loop, request);
        conclude(opened ? Result<std::string>() : std::unexpected(opened.error()));
        return nullptr;
      });
}

PortCall::~PortCall() {
  if (stream_) stream_->close();
}

net::StreamPtr PortCall::begin(net::Loop& loop, const Request& request) {
  auto ends = os::socket_pair();
  if (!ends) return nullptr;
  stream_ = net::adopt(loop, std::move(ends->first));
  stream_->write(
      fmt::format("GET {} HTTP/1.1\r\nHost: localhost:{}\r\nUser-Agent: muster\r\nConnection: close\r\n\r\n",
                  request.path, request.port));
  stream_->read([this](std::string_view bytes) { take(bytes); });
  return net::adopt(loop, std::move(ends->second));
}

void PortCall::take(std::string_view bytes) {
  constexpr std::size_t kLongest = std::size_t{4} << 20;
  input_ += bytes;
  received_ += bytes.size();
  if (bytes.empty()) parser_.feed_end();
  if (!parser_.feed(input_) || (bytes.empty() && !parser_.done())) {
    conclude(fail(ErrorCode::kInvalid, "it gave no answer in HTTP"));
  } else if (parser_.has_head() && parser_.message().status / 100 != 2) {
    conclude(
        fail(ErrorCode::kUnavailable, fmt::format("it answered with status {}", parser_.message().status)));
  } else if (parser_.done() || received_ > kLongest) {
    conclude(std::move(parser_.message().body));
  } else {
    stream_->read([this](std::string_view more) { take(more); });
  }
}

void PortCall::conclude(Result<std::string> result) {
  alive_.reset();
  if (stream_) stream_->close();
  ending_.after(0s,
                [done = std::move(done_), result = std::move(result)]() mutable { done(std::move(result)); });
}

}  // namespace muster::server
