#include "agent/named_output.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "format/units.h"
#include "os/files.h"
#include "os/process.h"
#include "os/users.h"
#include "protocol/messages.h"

namespace muster::agent {
namespace {

// Such output needs no note, and making a file is a good part of what a short task costs.
bool is_discarded(const NamedOutput& output) { return output.path == "/dev/null"; }

std::int64_t size_of(const os::Fd& file) {
  return std::max<std::int64_t>(::lseek(file.get(), 0, SEEK_END), 0);
}

Result<os::Fd> open_as(const User& user, std::string path) {
  if (!path.starts_with('/'))
    path = fmt::format("{}/{}", os::find_account(user.uid).value_or(os::Account{}).home, path);
  const os::ActingAs owner(user);
  if (!owner.succeeded()) return fail(ErrorCode::kForbidden, "the node can't act as " + user.name);
  // Only looked at first, since merely opening a device or a FIFO has effects.
  const os::Fd place = os::find_outside_procfs(path);
  if (!place && errno == ENOENT)
    return fail(ErrorCode::kNotFound, fmt::format("the job's output file '{}' is gone", path));
  struct stat about{};
  if (!place || ::fstat(place.get(), &about) != 0) return os::cannot("open", path);
  if (!S_ISREG(about.st_mode)) {
    return fail(ErrorCode::kConflict,
                fmt::format("the job's output went to '{}', which is not a plain file", path));
  }
  os::Fd file(::open(place.path().c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!file) return os::cannot("open", path);
  return file;
}

void send_tail(const NamedOutput& output, std::string_view notice, int to) {
  const Result<OutputFile> part = open_named(output);
  if (!part) return;
  if (!notice.empty()) {
    const os::ActingAs owner(output.user);
    const Result<os::Fd> file = os::open_file(part->file.path(), O_WRONLY | O_APPEND);
    if (owner.succeeded() && file) std::ignore = os::write_all(file->get(), notice);
  }
  const std::int64_t end = size_of(part->file);
  if (const auto span = os::open_file(output.span, O_WRONLY | O_APPEND)) {
    std::ignore = os::write_all(span->get(), fmt::format("{}\n", end));
  }
  OutputTail tail{.stream = output.stream,
                  .offset = std::max<std::int64_t>(end - part->start - OutputTail::kLongest, 0)};
  tail.text = part->read(tail.offset, OutputTail::kLongest).value_or("");
  std::ignore = os::write_all(to, protocol::frame(protocol::Ended{.tails = {tail}}));
}

}  // namespace

std::int64_t OutputFile::size() const { return std::min<std::int64_t>(size_of(file), end) - start; }

Result<std::string> OutputFile::read(std::int64_t offset, std::int64_t most) const {
  if (offset >= end - start) return "";
  return os::read_at(file, start + offset, std::min(most, end - start - offset));
}

os::Fd begin_span(const NamedOutput& output) {
  if (is_discarded(output)) return {};
  return os::Fd(::open(output.span.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
}

void note_start(int span, const os::Fd& file) {
  std::ignore = os::write_all(span, fmt::format("{}\n", size_of(file)));
}

// In a process of its own, which can be killed where a thread could not.
std::optional<OutputTail> close_span(const NamedOutput& output, std::string_view notice) {
  constexpr int kPatienceMs = 2000;
  if (is_discarded(output)) return std::nullopt;
  Result<os::Pipe> pipe = os::make_pipe();
  const pid_t reader = pipe ? ::fork() : -1;
  if (reader < 0) return std::nullopt;
  if (reader == 0) {
    send_tail(output, notice, pipe->write_end.get());
    ::_exit(0);
  }
  pipe->write_end = {};
  pollfd closed{.fd = pipe->read_end.get()};
  if (::poll(&closed, 1, kPatienceMs) <= 0) ::kill(reader, SIGKILL);
  os::reap(reader);

  std::string bytes(std::size_t{64} << 10, '\0');
  bytes.resize(std::max<ssize_t>(::read(pipe->read_end.get(), bytes.data(), bytes.size()), 0));
  protocol::FrameReader frames;
  frames.feed(bytes);
  const std::optional<protocol::Message> sent = frames.next().value_or(std::nullopt);
  return sent ? std::optional(std::get<protocol::Ended>(*sent).tails.at(0)) : std::nullopt;
}

Result<OutputFile> open_named(const NamedOutput& output) {
  if (is_discarded(output)) return fail(ErrorCode::kConflict, "the job's output went to '/dev/null'");
  const std::string note = os::read_file(output.span).value_or("");
  const std::vector<std::string_view> span = format::split(note, '\n');
  if (span.empty()) return fail(ErrorCode::kNotFound, fmt::format("the task never opened '{}'", output.path));
  Result<os::Fd> file = open_as(output.user, output.path);
  MUSTER_TRY(file);
  OutputFile part{.file = std::move(*file),
                  .start = format::parse_integer(span[0], 0, INT64_MAX).value_or(0)};
  if (span.size() > 1) part.end = format::parse_integer(span[1], 0, INT64_MAX).value_or(INT64_MAX);
  if (part.start > size_of(part.file)) part.start = 0;  // It has been emptied since.
  return part;
}

}  // namespace muster::agent
