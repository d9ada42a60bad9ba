#include "net/web.h"

#include <fmt/core.h>
#include <unistd.h>

#include <charconv>

#include "os/files.h"
#include "os/process.h"

namespace muster::net {
namespace {

constexpr std::size_t kLongestAnswer = std::size_t{1} << 20;
constexpr std::size_t kStatusDigits = 3;

// A line of curl's configuration.
std::string option(std::string_view name, std::string_view value) {
  std::string line = fmt::format("{} = \"", name);
  for (const char letter : value) {
    if (letter == '"' || letter == '\\') line += '\\';
    line += letter == '\n' || letter == '\r' ? ' ' : letter;
  }
  return line + "\"\n";
}

Result<HttpMessage> answer_in(Script::Outcome outcome) {
  if (!outcome.succeeded || outcome.answer.size() < kStatusDigits)
    return fail(ErrorCode::kUnavailable, outcome.text);
  HttpMessage answer{.body = std::move(outcome.answer)};
  const std::size_t end = answer.body.size() - kStatusDigits;
  std::from_chars(&answer.body[end], &answer.body[end] + kStatusDigits, answer.status);
  answer.body.resize(end);
  return answer;
}

}  // namespace

WebCall::WebCall(Loop& loop, const Request& request, Done done) {
  // It is told all on its input, since a URL or a header may hold a secret.
  std::string options = option("url", request.url) + option("header", "Expect:");
  for (const auto& [name, value] : request.headers)
    options += option("header", fmt::format("{}: {}", name, value));
  if (!request.method.empty()) options += option("request", request.method);
  if (!request.login.empty()) options += option("user", request.login);
  if (request.is_direct) options += option("noproxy", "*");
  if (request.body) {
    body_ = os::memory_file(*request.body).value_or(os::Fd());
    options += option("data-binary", fmt::format("@/proc/{}/fd/{}", ::getpid(), body_.get()));
  }
  curl_.emplace(
      loop,
      Script::Call{.words = {"curl", "--disable", "--silent", "--show-error", "--globoff", "--proto",
                             "=http,https", "--write-out", "%{http_code}", "--config", "-"},
                   .env = os::environment(),
                   .input = std::move(options),
                   .timeout = request.timeout,
                   .longest_answer = kLongestAnswer},
      [done = std::move(done)](Script::Outcome outcome) mutable { done(answer_in(std::move(outcome))); });
}

}  // namespace muster::net
