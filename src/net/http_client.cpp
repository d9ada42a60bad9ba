#include "net/http_client.h"

#include <fmt/core.h>

#include <utility>

#include "net/race.h"

namespace muster::net {

class HttpCall::State : public std::enable_shared_from_this<State> {
 public:
  State(Loop& loop, Duration patience, Handlers handlers)
      : silence_(loop), patience_(patience), handlers_(std::move(handlers)) {}

  void start(Result<StreamPtr> stream, const std::string& request) {
    if (over_) return;
    if (!stream) {
      conclude(std::unexpected(stream.error()));
      return;
    }
    connected_ = true;
    stream_ = std::move(*stream);
    stream_->write(request);
    read();
  }

  void hang_up() {
    over_ = true;
    silence_.cancel();
    if (stream_) stream_->close();
  }

  [[nodiscard]] bool connected() const { return connected_; }

 private:
  void read() {
    if (patience_ > 0s)
      silence_.after(patience_,
                     [this] { conclude(fail(ErrorCode::kUnavailable, "the server stopped answering")); });
    stream_->read([self = shared_from_this()](std::string_view bytes) { self->receive(bytes); });
  }

  void receive(std::string_view bytes) {
    input_ += bytes;
    if (bytes.empty()) parser_.feed_end();
    if (const Result<> parsed = parser_.feed(input_); !parsed) {
      conclude(
          fail(ErrorCode::kInvalid, "the answer is " + parsed.error().message, "check the server's address"));
      return;
    }
    HttpMessage& response = parser_.message();
    if (parser_.has_head() && response.status == 200 && handlers_.on_piece) {
      handlers_.on_piece(response);
      response.body.clear();
    }
    if (over_) return;
    if (parser_.done() && response.status == 101 && handlers_.on_upgrade) {
      silence_.cancel();
      handlers_.on_upgrade(std::exchange(stream_, nullptr), std::move(input_));
    } else if (parser_.done()) {
      if (handlers_.on_idle && parser_.keep_alive() && input_.empty() && !bytes.empty())
        handlers_.on_idle(std::exchange(stream_, nullptr));
      conclude(std::move(response));
    } else if (bytes.empty()) {
      conclude(fail(ErrorCode::kUnavailable, "the connection was lost"));
    } else {
      read();
    }
  }

  void conclude(Result<HttpMessage> result) {
    const auto alive = shared_from_this();  // The handler may destroy the call.
    hang_up();
    handlers_.on_done(std::move(result));
  }

  Timer silence_;
  Duration patience_;
  Handlers handlers_;
  StreamPtr stream_;
  HttpParser parser_{HttpParser::Kind::kResponse};
  std::string input_;
  bool connected_ = false;
  bool over_ = false;
};

HttpCall::HttpCall(Loop& loop, const Endpoint& endpoint, const HttpMessage& request, Duration patience,
                   Handlers handlers, StreamPtr open)
    : state_(std::make_shared<State>(loop, patience, std::move(handlers))) {
  Headers headers = request.headers;
  if (request.header("Host").empty()) headers.emplace_back("Host", "muster");
  headers.emplace_back("Content-Length", std::to_string(request.body.size()));
  std::string text = fmt::format("{} {} HTTP/1.1\r\n{}{}", request.method, request.target,
                                 header_block(headers), request.body);
  if (open) {
    state_->start(std::move(open), text);
    return;
  }
  connect_to_any(loop, endpoint, [state = state_, text = std::move(text)](Result<StreamPtr> stream) {
    state->start(std::move(stream), text);
  });
}

HttpCall::~HttpCall() { state_->hang_up(); }

bool HttpCall::connected() const { return state_->connected(); }

}  // namespace muster::net
