#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "model/error.h"

namespace muster::net {

using Headers = std::vector<std::pair<std::string, std::string>>;

// A request or a response.
struct HttpMessage {
  std::string method;
  std::string target;
  int status = 0;
  Headers headers;
  std::string body;

  // Empty if absent. Letter case does not matter.
  [[nodiscard]] std::string_view header(std::string_view name) const;
};

// Header lines and the blank one after them. A value can't break out of its line.
[[nodiscard]] std::string header_block(const Headers& headers);
[[nodiscard]] std::string_view status_text(int status);

[[nodiscard]] std::string url_encode(std::string_view text);
[[nodiscard]] std::string url_decode(std::string_view text);

// Reads one message, in pieces.
class HttpParser {
 public:
  enum class Kind : std::uint8_t { kRequest, kResponse };

  // A request's body is limited, and refused as soon as its length is known.
  explicit HttpParser(Kind kind);
  ~HttpParser();

  // Takes what it can off the front of `bytes`. What follows the message stays there.
  [[nodiscard]] Result<> feed(std::string& bytes);

  // The stream has ended, which completes a response that gave no length.
  void feed_end();

  [[nodiscard]] bool has_head() const;
  [[nodiscard]] bool done() const;
  [[nodiscard]] bool keep_alive() const;

  // The body grows with each feed, and the caller may empty it.
  [[nodiscard]] HttpMessage& message();

  class Impl;

 private:
  std::unique_ptr<Impl> impl_;
};

}  // namespace muster::net
