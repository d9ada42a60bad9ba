// The only file that includes Beast, and only its parser.
#include "net/http_message.h"

#include <fmt/core.h>

#include <algorithm>
#include <boost/beast/http/basic_parser.hpp>
#include <boost/beast/http/status.hpp>
#include <cctype>
#include <charconv>

#include "model/limits.h"
#include "model/text.h"

namespace muster::net {

namespace http = boost::beast::http;

class HttpParser::Impl {
 public:
  virtual ~Impl() = default;
  virtual std::size_t take(std::string_view bytes, boost::beast::error_code& code) = 0;
  virtual void take_end() = 0;

  HttpMessage message;
  bool has_head = false;
  bool finished = false;
  bool persistent = false;
};

namespace {

using Code = boost::beast::error_code;
using Piece = boost::beast::string_view;
using Length = boost::optional<std::uint64_t>;

constexpr std::uint32_t kHeadBytes = std::uint32_t{256} << 10;

template <bool IsRequest>
class BeastParser final : public HttpParser::Impl, private http::basic_parser<IsRequest> {
 public:
  BeastParser() {
    message.headers.reserve(8);
    this->eager(true);
    this->header_limit(kHeadBytes);
    this->body_limit(IsRequest ? Length(limits::kRequestBytes) : boost::none);
  }

  std::size_t take(std::string_view bytes, Code& code) override {
    return this->put({bytes.data(), bytes.size()}, code);
  }
  void take_end() override {
    Code ignored;
    if (this->got_some()) this->put_eof(ignored);
  }

 private:
  void on_request_impl(http::verb, Piece method, Piece target, int, Code&) override {
    message.method = method;
    message.target = target;
  }
  void on_response_impl(int status, Piece, int, Code&) override { message.status = status; }
  void on_field_impl(http::field, Piece name, Piece value, Code&) override {
    message.headers.emplace_back(name, value);
  }
  void on_header_impl(Code&) override { has_head = true; }
  void on_body_init_impl(const Length&, Code&) override {}
  std::size_t on_body_impl(Piece body, Code&) override {
    message.body.append(body.data(), body.size());
    return body.size();
  }
  void on_chunk_header_impl(std::uint64_t, Piece, Code&) override {}
  std::size_t on_chunk_body_impl(std::uint64_t, Piece body, Code& code) override {
    return on_body_impl(body, code);
  }
  void on_finish_impl(Code&) override {
    finished = true;
    persistent = this->keep_alive();
  }
};

}  // namespace

std::string_view HttpMessage::header(std::string_view name) const {
  const auto same = [](unsigned char a, unsigned char b) {
    return a == b || std::tolower(a) == std::tolower(b);
  };
  for (const auto& [key, value] : headers) {
    if (std::ranges::equal(key, name, same)) return value;
  }
  return {};
}

std::string header_block(const Headers& headers) {
  std::string block;
  for (const auto& [name, value] : headers) {
    block.append(name).append(": ");
    std::ranges::copy_if(value, std::back_inserter(block), [](unsigned char c) { return c >= ' '; });
    block.append("\r\n");
  }
  return std::move(block.append("\r\n"));
}

std::string_view status_text(int status) {
  const Piece text = http::obsolete_reason(http::int_to_status(status));
  return {text.data(), text.size()};
}

std::string url_encode(std::string_view text) {
  std::string encoded;
  for (const unsigned char c : text) {
    const bool plain = std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.' || c == ',';
    encoded += plain ? std::string(1, static_cast<char>(c)) : fmt::format("%{:02X}", c);
  }
  return encoded;
}

std::string url_decode(std::string_view text) {
  std::string decoded;
  while (!text.empty()) {
    unsigned char byte = 0;
    const bool escape = text.size() >= 3 && text[0] == '%' &&
                        std::from_chars(&text[1], &text[1] + 2, byte, 16).ptr == &text[1] + 2;
    if (!escape) byte = text[0] == '+' ? ' ' : text[0];
    decoded += static_cast<char>(byte);
    text.remove_prefix(escape ? 3 : 1);
  }
  return decoded;
}

HttpParser::HttpParser(Kind kind) {
  if (kind == Kind::kRequest) {
    impl_ = std::make_unique<BeastParser<true>>();
  } else {
    impl_ = std::make_unique<BeastParser<false>>();
  }
}

HttpParser::~HttpParser() = default;

Result<> HttpParser::feed(std::string& bytes) {
  Code code;
  while (!bytes.empty() && !done() && !code) bytes.erase(0, impl_->take(bytes, code));
  // Beast bounds the head, but not a chunk's size line or a trailer that never ends.
  if (code == http::error::need_more && bytes.size() > kHeadBytes) code = http::error::header_limit;
  if (!code || code == http::error::need_more) return {};
  if (code == http::error::body_limit) {
    return fail(ErrorCode::kTooLarge,
                "the request is beyond the limit of " + to_text(Bytes{limits::kRequestBytes}),
                "keep large inputs in files that the job reads");
  }
  if (code == http::error::header_limit) {
    return fail(ErrorCode::kTooLarge,
                "the request's head is beyond the limit of " + to_text(Bytes{kHeadBytes}));
  }
  return fail(ErrorCode::kInvalid, "not valid HTTP: " + code.message());
}

void HttpParser::feed_end() {
  if (!done()) impl_->take_end();
}

bool HttpParser::has_head() const { return impl_->has_head; }
bool HttpParser::done() const { return impl_->finished; }
bool HttpParser::keep_alive() const { return impl_->persistent; }
HttpMessage& HttpParser::message() { return impl_->message; }

}  // namespace muster::net
