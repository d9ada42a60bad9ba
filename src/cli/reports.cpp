#include "cli/reports.h"

#include <fmt/core.h>

#include "model/text.h"
#include "os/clock.h"
#include "os/log.h"

namespace muster::cli {

Result<std::string> await_report(client::Client& client, const net::HttpMessage& request) {
  Result<net::HttpMessage> answer;
  const net::HttpCall call(client.loop(), client.endpoint(), request, 0s,
                           {.on_done = [&](Result<net::HttpMessage> got) {
                             answer = std::move(got);
                             client.loop().stop();
                           }});
  net::Timer reassurance(client.loop());
  reassurance.after(5s, [] { note("the server is at work on it; Ctrl-C gives it up"); });
  client.loop().run();
  return client.interpret(std::move(answer));
}

std::string paragraph(std::string_view text, std::optional<std::size_t> width) {
  return wrapped(os::printable(text), 2, width.value_or(SIZE_MAX)) + "\n";
}

std::string period_text(Instant since, Instant until) {
  return fmt::format("From {} to {} ({})", os::local_time(since), os::local_time(until),
                     rounded(until - since));
}

std::string notes_text(std::span<const std::string> notes, std::optional<std::size_t> width) {
  std::string text;
  for (const std::string& note : notes) text += paragraph("Note: " + note, width);
  return text;
}

}  // namespace muster::cli
