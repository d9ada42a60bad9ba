#pragma once

#include <cerrno>
#include <string>
#include <string_view>
#include <utility>

#include "model/error.h"

namespace muster::os {

// Owns a file descriptor, or none.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(other.release()) {}
  Fd& operator=(Fd other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Fd();

  [[nodiscard]] int get() const { return fd_; }
  [[nodiscard]] int release() { return std::exchange(fd_, -1); }
  explicit operator bool() const { return fd_ >= 0; }

  // A path that leads to the same file, however long its own is and whatever has been renamed.
  [[nodiscard]] std::string path() const;

 private:
  int fd_ = -1;
};

[[nodiscard]] std::string errno_text(int code);

// "cannot ACTION 'OBJECT': what errno says". Call it straight after the call that failed.
[[nodiscard]] std::unexpected<Error> cannot(std::string_view action, std::string_view object = {},
                                            int code = errno);

struct Pipe {
  Fd read_end;  // Never blocks.
  Fd write_end;
};

[[nodiscard]] Result<Pipe> make_pipe();

// Leaves errno set if it fails.
[[nodiscard]] bool write_all(int fd, std::string_view bytes);

}  // namespace muster::os
