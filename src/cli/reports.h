#pragma once

#include <string>

#include "cli/commands.h"
#include "cli/job_request.h"
#include "cli/terminal.h"

// What the commands that ask about a period share.
namespace muster::cli {

inline constexpr Flag kSinceAWeekFlag{
    .name = "since", .value = "WHEN", .help = "A date, or that long ago; default: 7d"};
inline constexpr Flag kUntilFlag{.name = "until", .value = "WHEN", .help = "Likewise; default: now"};

template <class Request>
[[nodiscard]] Result<Request> request_in(const Invocation& invocation) {
  Request request;
  MUSTER_TRY(invocation.apply_to(request, {"since", "until"}));
  MUSTER_TRY(read_past_moment(invocation, "since", request.since));
  MUSTER_TRY(read_past_moment(invocation, "until", request.until));
  return request;
}

// For as long as the server takes. It gives up when we hang up.
[[nodiscard]] Result<std::string> await_report(client::Client& client, const net::HttpMessage& request);

template <class Report, class TextOf>
[[nodiscard]] Result<int> print_report(client::Client& client, const Invocation& invocation,
                                       const net::HttpMessage& request, TextOf text_of) {
  const Result<std::string> json = await_report(client, request);
  MUSTER_TRY(json);
  const Result<Report> report = format::from_json<Report>(*json);
  MUSTER_TRY(report);
  invocation.has("json") ? print_json(*report) : print(text_of(*report, terminal_width()));
  return 0;
}

[[nodiscard]] std::string paragraph(std::string_view text, std::optional<std::size_t> width);
[[nodiscard]] std::string period_text(Instant since, Instant until);
[[nodiscard]] std::string notes_text(std::span<const std::string> notes, std::optional<std::size_t> width);

}  // namespace muster::cli
