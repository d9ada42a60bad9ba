#pragma once

#include <cstdint>
#include <string>

#include "model/ids.h"
#include "model/output_tail.h"
#include "os/fd.h"

namespace muster::agent {

// Copies one of a task's streams from a pipe into the node's own file.
//
// The task gets a pipe, not the file: `echo >/dev/stderr` then truncates nothing, a silent task costs no
// file, and a task that never stops writing can't fill the disk that the agent needs.
class Capture {
 public:
  [[nodiscard]] static Result<Capture> open(std::string path, OutputStream stream, const User& user);

  // For the task to write to. Close our copy once it has started.
  [[nodiscard]] os::Fd& inlet() { return pipe_.write_end; }
  // To wait on; -1 once every writer has closed it.
  [[nodiscard]] int outlet() const { return pipe_.read_end.get(); }
  // Copies one piece. Returns whether there was any.
  bool pump();
  [[nodiscard]] std::int64_t bytes_seen() const { return kept_ + dropped_; }
  // Copies the rest, and returns the end of it all. If output was dropped, the file says so.
  [[nodiscard]] OutputTail finish();

 private:
  Capture(std::string path, OutputStream stream, os::Pipe pipe);
  void keep(std::string_view bytes);
  [[nodiscard]] Result<> append(std::string_view bytes);

  std::string path_;
  OutputStream stream_;
  os::Pipe pipe_;
  os::Fd file_;
  std::string tail_;
  std::int64_t kept_ = 0;
  std::int64_t dropped_ = 0;
  std::string why_dropped_;
};

}  // namespace muster::agent
