#include "client/feeds.h"

#include <utility>

#include "format/units.h"

namespace muster::client {
namespace {

constexpr Duration kRetryPause = 200ms;

}  // namespace

JobFeed::JobFeed(Client& client, std::vector<JobRef> jobs, Hooks hooks)
    : client_(client), query_{.jobs = std::move(jobs)}, hooks_(std::move(hooks)), retry_(client.loop()) {
  connect();
}

void JobFeed::connect() {
  unread_.clear();
  const auto on_done = [this](Result<net::HttpMessage> answer) {
    const Result<std::string> ended = client_.interpret(std::move(answer));
    if (!ended && !client_.worth_retrying(ended.error())) {
      hooks_.on_failure(ended.error());
      return;
    }
    if (!ended && !std::exchange(in_outage_, true)) hooks_.on_outage(ended.error());
    retry_.after(kRetryPause, [this] { connect(); });
  };
  // The server says something every 15 seconds.
  call_.emplace(
      client_.loop(), client_.endpoint(), client_.request("GET", "/v1/events" + query_of(query_)), 60s,
      net::HttpCall::Handlers{.on_piece = [this](const net::HttpMessage& piece) { take(piece.body); },
                              .on_done = on_done});
}

void JobFeed::take(std::string_view bytes) {
  constexpr std::string_view kJobEvent = "event: job\ndata: ";
  client_.note_reached();
  in_outage_ = false;
  unread_ += bytes;
  std::size_t start = 0;
  for (std::size_t end = 0; (end = unread_.find("\n\n", start)) != std::string::npos; start = end + 2) {
    const std::string_view event = std::string_view(unread_).substr(start, end - start);
    if (!event.starts_with(kJobEvent)) continue;
    Result<api::Job> job = format::from_json<api::Job>(event.substr(kJobEvent.size()));
    if (job) job->cluster = client_.cluster();
    job ? hooks_.on_job(*job) : hooks_.on_failure(job.error());
  }
  unread_.erase(0, start);
}

OutputFeed::OutputFeed(Client& client, JobRef job, api::OutputQuery query, Hooks hooks)
    : client_(client), job_(job), query_(query), hooks_(std::move(hooks)), retry_(client.loop()) {
  connect();
}

void OutputFeed::connect() {
  const auto on_done = [this](Result<net::HttpMessage> answer) {
    const Result<std::string> ended = client_.interpret(std::move(answer));
    const bool patient = query_.follow || ++failures_ * kRetryPause < 5s;
    if (ended) {
      hooks_.on_end({});
    } else if (patient && client_.worth_retrying(ended.error())) {
      retry_.after(kRetryPause, [this] { connect(); });
    } else {
      hooks_.on_end(std::unexpected(ended.error()));
    }
  };
  call_.emplace(client_.loop(), client_.endpoint(),
                client_.request("GET", Client::job_path(job_) + "/output" + query_of(query_)),
                query_.follow ? 0s : 60s,
                net::HttpCall::Handlers{.on_piece = [this](const net::HttpMessage& piece) { take(piece); },
                                        .on_done = on_done});
}

void OutputFeed::take(const net::HttpMessage& piece) {
  const std::int64_t start =
      format::parse_integer(piece.header("Muster-Output-Offset"), 0, INT64_MAX).value_or(0);
  if (start > query_.offset) hooks_.on_gap(start - std::exchange(query_.offset, start));
  query_.offset += std::ssize(piece.body);
  if (piece.body.empty()) return;
  failures_ = 0;
  hooks_.on_bytes(piece.body);
}

}  // namespace muster::client
