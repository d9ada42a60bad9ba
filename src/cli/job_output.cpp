#include "cli/job_output.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "cli/terminal.h"
#include "format/records.h"
#include "model/text.h"
#include "os/fd.h"

namespace muster::cli {
namespace {

constexpr std::size_t kLongestLine = std::size_t{1} << 20;

std::string labelled(std::string_view text, int rank) {
  std::string lines;
  while (!text.empty()) {
    const std::size_t length = std::min(text.find_first_of("\r\n"), text.size() - 1) + 1;
    const std::string_view line =
        text.substr(0, text.substr(length - 1).starts_with("\r\n") ? length + 1 : length);
    lines += fmt::format("[{}] {}", rank, line);
    text.remove_prefix(line.size());
  }
  return lines;
}

std::string as_json(const api::OutputQuery& source, std::string_view text) {
  format::JsonWriter json(format::JsonWriter::Style::kPublic);
  json.begin_map().key("attempt").literal(std::to_string(source.attempt.value_or(0)));
  json.key("rank").literal(std::to_string(source.rank)).key("stream").string(format::name_of(source.stream));
  return json.key("text").string(text).end_map().take() + "\n";
}

}  // namespace

JobOutput::JobOutput(client::Client& client, OutputOptions options,
                     std::function<void(const Result<>&)> on_done)
    : client_(client), options_(options), on_done_(std::move(on_done)), later_(client.loop()) {}

void JobOutput::update(const api::Job& job) {
  job_ = job;
  later_.after(0s, [this] { advance(); });
}

void JobOutput::advance() {
  if (!job_) return;
  if (unfinished_ > 0) {
    // Without following, one after another, so that the ranks come in order.
    const auto next = std::ranges::find_if(sources_, [](const Source& source) { return !source.feed; });
    if (std::distance(next, sources_.end()) == unfinished_) open(*next);
    return;
  }
  const int attempts = static_cast<int>(job_->attempts.size());
  const bool waits = options_.follow && !job_->ended();
  const bool wants_more = attempt_ == 0 || (options_.follow && !options_.attempt);
  const int next = attempt_ > 0 ? attempt_ + 1 : options_.attempt.value_or(std::max(attempts, 1));
  // An attempt that was named and will never come is asked for all the same, for the server's refusal.
  if (wants_more && (next <= attempts || (options_.attempt && !waits))) {
    plan_attempt(next);
    advance();
  } else if (!wants_more || !waits) {
    on_done_({});
  }
}

void JobOutput::plan_attempt(int number) {
  if (attempt_ > 0) note(fmt::format("job {} began attempt {}", to_text(job_->ref), number));
  attempt_ = number;
  const int ranks = options_.rank ? 1 : job_->nodes;
  gang_ = ranks > 1;
  whole_lines_ = gang_ || options_.json;
  sources_.clear();
  for (int rank = 0; rank < ranks; ++rank) {
    for (const OutputStream stream : {OutputStream::kStdout, OutputStream::kStderr}) {
      if (!(stream == OutputStream::kStdout ? options_.with_stdout : options_.with_stderr)) continue;
      Source& source = sources_.emplace_back();
      source.query = {.attempt = number,
                      .rank = options_.rank.value_or(rank),
                      .stream = stream,
                      .follow = options_.follow};
      if (options_.follow) open(source);
    }
  }
  unfinished_ = static_cast<int>(sources_.size());
}

void JobOutput::open(Source& source) {
  const auto on_gap = [&source](std::int64_t bytes) {
    note(fmt::format("{} of rank {}'s output are not available: the server has kept only its end",
                     counted(bytes, "byte"), source.query.rank));
  };
  const auto on_end = [this, &source](const Result<>& ended) {
    if (!source.unfinished_line.empty()) emit(source, source.unfinished_line + (options_.json ? "" : "\n"));
    if (!ended) {
      on_done_(ended);
      return;
    }
    --unfinished_;
    later_.after(0s, [this] { advance(); });
  };
  source.feed.emplace(
      client_, job_->ref, source.query,
      client::OutputFeed::Hooks{.on_bytes = [this, &source](std::string_view bytes) { take(source, bytes); },
                                .on_gap = on_gap,
                                .on_end = on_end});
}

void JobOutput::take(Source& source, std::string_view bytes) {
  std::string& pending = source.unfinished_line;
  pending += bytes;
  // A progress bar ends its lines with a carriage return.
  const std::size_t whole =
      whole_lines_ && pending.size() < kLongestLine ? pending.find_last_of("\r\n") + 1 : pending.size();
  if (whole > 0) emit(source, std::string_view(pending).substr(0, whole));
  pending.erase(0, whole);
  if (output_failed()) on_done_({});
}

void JobOutput::emit(const Source& source, std::string_view text) const {
  if (options_.json) {
    print(as_json(source.query, text));
    return;
  }
  const std::string shown = options_.label && gang_ ? labelled(text, source.query.rank) : std::string(text);
  if (source.query.stream == OutputStream::kStdout) {
    print(shown);
  } else {
    std::ignore = os::write_all(STDERR_FILENO, shown);
  }
}

}  // namespace muster::cli
