#include "net/http_server.h"

#include <fmt/core.h>

#include <utility>

namespace muster::net {

void serve_http(Loop& loop, StreamPtr stream, std::shared_ptr<const HttpService> service) {
  std::make_shared<HttpExchange>(loop, std::move(stream), std::move(service))->next_request();
}

HttpExchange::HttpExchange(Loop& loop, StreamPtr stream, std::shared_ptr<const HttpService> service)
    : stream_(std::move(stream)), service_(std::move(service)), deadline_(loop) {}

void HttpExchange::respond(int status, std::string_view body, Headers headers) {
  on_hang_up_ = nullptr;
  last_request_ |= !parser_->keep_alive();
  headers.emplace_back("Content-Length", std::to_string(body.size()));
  if (last_request_) headers.emplace_back("Connection", "close");
  deadline_.after(60s, [this] { abort(); });
  write_head(status, headers, request().method == "HEAD" ? "" : body, [self = shared_from_this()] {
    if (!self->last_request_) {
      self->next_request();
    } else if (self->parser_->done()) {
      self->abort();
    } else {
      // Closing while the client still sends would reset the connection before it reads our refusal.
      self->deadline_.after(2s, [exchange = self.get()] { exchange->abort(); });
      self->discard_input();
    }
  });
}

void HttpExchange::on_hang_up(Callback callback) {
  on_hang_up_ = std::move(callback);
  last_request_ = true;
  discard_input();
}

void HttpExchange::begin_stream(Headers headers) {
  headers.emplace_back("Transfer-Encoding", "chunked");
  headers.emplace_back("Connection", "close");
  write_head(200, headers, "", nullptr);
}

void HttpExchange::send(std::string_view bytes, Callback sent) {
  stream_->write(bytes.empty() ? "" : fmt::format("{:x}\r\n{}\r\n", bytes.size(), bytes), std::move(sent));
}

void HttpExchange::end_stream() {
  on_hang_up_ = nullptr;
  stream_->write("0\r\n\r\n");
  stream_->finish();
}

void HttpExchange::abort() {
  const ExchangePtr alive = shared_from_this();
  on_hang_up_ = nullptr;
  stream_->close();
}

StreamPtr HttpExchange::upgrade(std::string_view protocol) {
  write_head(101, {{"Connection", "Upgrade"}, {"Upgrade", std::string(protocol)}}, "", nullptr);
  return stream_;
}

void HttpExchange::next_request() {
  parser_.emplace(HttpParser::Kind::kRequest);
  seat_.reset();
  told_to_continue_ = false;
  deadline_.after(60s, [this] { abort(); });
  parse();
}

void HttpExchange::parse() {
  Result<> parsed = parser_->feed(input_);
  if (parsed && !parser_->done()) parsed = find_seat();
  if (!parsed || parser_->done()) {
    deadline_.cancel();
    last_request_ = !parsed;
    parsed ? service_->handle(shared_from_this()) : service_->refuse(shared_from_this(), parsed.error());
    return;
  }
  if (parser_->has_head() && !std::exchange(told_to_continue_, true) && !request().header("Expect").empty()) {
    stream_->write("HTTP/1.1 100 Continue\r\n\r\n");
  }
  stream_->read([self = shared_from_this()](std::string_view bytes) {
    self->input_ += bytes;
    bytes.empty() ? self->abort() : self->parse();
  });
}

Result<> HttpExchange::find_seat() {
  constexpr std::size_t kLarge = std::size_t{64} << 10;
  if (seat_ || !service_->seat_large_request || input_.size() + request().body.size() <= kLarge) return {};
  seat_ = service_->seat_large_request();
  if (seat_) return {};
  return fail(ErrorCode::kUnavailable, "too many large requests are under way", "send fewer at a time");
}

void HttpExchange::discard_input() {
  if (std::exchange(discarding_, true)) return;
  stream_->read([self = shared_from_this()](std::string_view bytes) {
    self->discarding_ = false;
    if (!bytes.empty()) {
      self->discard_input();
      return;
    }
    Callback hung_up = std::exchange(self->on_hang_up_, nullptr);
    self->abort();
    if (hung_up) hung_up();
  });
}

void HttpExchange::write_head(int status, const Headers& headers, std::string_view body, Callback sent) {
  constexpr std::size_t kUsualHead = 256;
  std::string bytes;
  bytes.reserve(kUsualHead + body.size());
  bytes.append("HTTP/1.1 ").append(std::to_string(status)).append(" ").append(status_text(status));
  stream_->write(bytes.append("\r\n").append(header_block(headers)).append(body), std::move(sent));
}

}  // namespace muster::net
