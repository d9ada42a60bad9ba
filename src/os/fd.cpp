#include "os/fd.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <system_error>

namespace muster::os {

Fd::~Fd() {
  const int saved = errno;
  if (fd_ >= 0) ::close(fd_);
  errno = saved;
}

std::string Fd::path() const { return fmt::format("/proc/self/fd/{}", fd_); }

std::string errno_text(int code) { return std::generic_category().message(code); }

std::unexpected<Error> cannot(std::string_view action, std::string_view object, int code) {
  return fail(code == ENOENT ? ErrorCode::kNotFound : ErrorCode::kSystem,
              object.empty() ? fmt::format("cannot {}: {}", action, errno_text(code))
                             : fmt::format("cannot {} '{}': {}", action, object, errno_text(code)));
}

Result<Pipe> make_pipe() {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) return cannot("make a pipe");
  ::fcntl(ends[0], F_SETFL, O_NONBLOCK);
  return Pipe{.read_end = Fd(ends[0]), .write_end = Fd(ends[1])};
}

bool write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(fd, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) bytes.remove_prefix(written);
  }
  return true;
}

}  // namespace muster::os
