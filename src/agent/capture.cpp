#include "agent/capture.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <utility>

#include "model/limits.h"
#include "model/text.h"
#include "os/files.h"

namespace muster::agent {
namespace {

constexpr Bytes kCheckDiskEvery = kMebibyte;
constexpr Bytes kLeaveFree = kMebibyte * 256;

// No stream may take more than it leaves, so one that floods the disk stops well before the others must.
bool nearly_full(const std::string& folder, std::int64_t kept) {
  struct statvfs disk{};
  if (::statvfs(folder.c_str(), &disk) != 0) return false;
  const std::uint64_t free = disk.f_bavail * disk.f_frsize;
  return std::cmp_less(free, kept) ||
         (disk.f_bavail < disk.f_blocks / 4 && std::cmp_less(free, kLeaveFree.count));
}

}  // namespace

Capture::Capture(std::string path, OutputStream stream, os::Pipe pipe)
    : path_(std::move(path)), stream_(stream), pipe_(std::move(pipe)) {}

Result<Capture> Capture::open(std::string path, OutputStream stream, const User& user) {
  Result<os::Pipe> pipe = os::make_pipe();
  MUSTER_TRY(pipe);
  // Opening /dev/stdout checks who owns the pipe.
  std::ignore = ::fchown(pipe->write_end.get(), std::to_underlying(user.uid), std::to_underlying(user.gid));
  return Capture(std::move(path), stream, std::move(*pipe));
}

bool Capture::pump() {
  std::array<char, 65536> buffer;
  const ssize_t count = pipe_.read_end ? ::read(outlet(), buffer.data(), buffer.size()) : 0;
  if (count == 0) pipe_.read_end = {};
  if (count <= 0) return false;

  const std::string_view bytes(buffer.data(), count);
  keep(bytes);
  tail_ += bytes;
  tail_.erase(0, std::max<std::int64_t>(std::ssize(tail_) - OutputTail::kLongest, 0));
  return true;
}

void Capture::keep(std::string_view bytes) {
  const std::int64_t before = kept_;
  const std::int64_t after = before + std::ssize(bytes);
  if (why_dropped_.empty()) {
    if (after > limits::kKeptOutput.count) {
      why_dropped_ = fmt::format("a node keeps up to {} of a stream", to_text(limits::kKeptOutput));
    } else if ((before == 0 || after / kCheckDiskEvery.count > before / kCheckDiskEvery.count) &&
               nearly_full(os::parent_of(path_), after)) {
      why_dropped_ = "the node's disk is nearly full";
    } else if (const Result<> appended = append(bytes); !appended) {
      why_dropped_ = appended.error().message;
    }
  }
  dropped_ += after - kept_;
}

Result<> Capture::append(std::string_view bytes) {
  if (!file_) file_ = os::Fd(::open(path_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600));
  if (!file_ || !os::write_all(file_.get(), bytes)) return os::cannot("keep it");
  kept_ += std::ssize(bytes);
  return {};
}

OutputTail Capture::finish() {
  // Bounded, in case the task passed the pipe to some process that is not its own.
  for (int pieces = 0; pieces < 1024 && pump(); ++pieces) {
  }
  if (dropped_ == 0) {
    if (file_) ::futimens(file_.get(), nullptr);  // Output is kept for a time from the task's end.
    return {.stream = stream_, .offset = kept_ - std::ssize(tail_), .text = tail_};
  }
  const std::string_view unwritten =
      std::string_view(tail_).substr(std::max<std::int64_t>(std::ssize(tail_) - dropped_, 0));
  OutputTail tail{.stream = stream_,
                  .offset = kept_,
                  .text = fmt::format("\n[muster: {} bytes of output were dropped here: {}]\n{}",
                                      dropped_ - std::ssize(unwritten), why_dropped_, unwritten)};
  // A file that can't even say that it is cut short would mislead. Without it, readers get the tail.
  if (!append(tail.text)) ::unlink(path_.c_str());
  return tail;
}

}  // namespace muster::agent
