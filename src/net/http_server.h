#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "net/http_message.h"
#include "net/seats.h"
#include "net/stream.h"

namespace muster::net {

class HttpExchange;
using ExchangePtr = std::shared_ptr<HttpExchange>;

struct HttpService {
  std::function<void(const ExchangePtr&)> handle;
  std::function<void(const ExchangePtr&, const Error&)> refuse;  // What could not be read as a request.
  std::function<Seat()> seat_large_request;  // If set, a request that is large is read only on such a seat.
};

// Serves one connection, a request at a time, until it closes or stays silent for a minute.
void serve_http(Loop& loop, StreamPtr stream, std::shared_ptr<const HttpService> service);

// The request in hand. It is answered, now or later, in one of three ways: whole, as a stream, or by upgrade.
class HttpExchange : public std::enable_shared_from_this<HttpExchange> {
 public:
  HttpExchange(Loop& loop, StreamPtr stream, std::shared_ptr<const HttpService> service);

  [[nodiscard]] const HttpMessage& request() { return parser_->message(); }
  [[nodiscard]] const Peer& peer() const { return stream_->peer(); }

  void respond(int status, std::string_view body, Headers headers);

  // Calls back if the client goes away. The connection then serves no further request.
  void on_hang_up(Callback callback);

  void begin_stream(Headers headers);
  void send(std::string_view bytes, Callback sent = nullptr);
  void end_stream();
  [[nodiscard]] std::size_t backlog() const { return stream_->backlog(); }

  // Drops the connection, so that the client can tell a broken stream from a whole one.
  void abort();

  // Answers 101 and hands the connection over.
  [[nodiscard]] StreamPtr upgrade(std::string_view protocol);

 private:
  friend void serve_http(Loop& loop, StreamPtr stream, std::shared_ptr<const HttpService> service);

  void next_request();
  void parse();
  [[nodiscard]] Result<> find_seat();
  void discard_input();
  void write_head(int status, const Headers& headers, std::string_view body, Callback sent);

  StreamPtr stream_;
  std::shared_ptr<const HttpService> service_;
  Timer deadline_;
  std::string input_;
  std::optional<HttpParser> parser_;
  Seat seat_;
  Callback on_hang_up_;
  bool told_to_continue_ = false;
  bool last_request_ = false;
  bool discarding_ = false;
};

}  // namespace muster::net
