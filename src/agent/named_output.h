#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "model/ids.h"
#include "model/output_tail.h"
#include "os/fd.h"

// Output that goes to a file which the job has named. The task appends to it directly, and it is read with
// the owner's rights. Since retries and other jobs may share the file, the node notes which span of it is the
// task's.
namespace muster::agent {

struct NamedOutput {
  OutputStream stream = OutputStream::kStdout;
  std::string path;  // A relative one is in the owner's home, where such a job runs.
  User user;
  std::string span;  // The node's note: a line with the start, and perhaps one with the end.
};

// A task's part of a file.
struct OutputFile {
  os::Fd file;
  std::int64_t start = 0;
  std::int64_t end = INT64_MAX;

  [[nodiscard]] std::int64_t size() const;
  [[nodiscard]] Result<std::string> read(std::int64_t offset, std::int64_t most) const;
};

// The supervisor makes the note, and the task's process fills in the start once it has opened the file.
[[nodiscard]] os::Fd begin_span(const NamedOutput& output);
void note_start(int span, const os::Fd& file);
// Appends the notice, if any, notes the end, and gives the tail. Gives up after a moment if the file system
// hangs. Requires: the caller has one thread.
[[nodiscard]] std::optional<OutputTail> close_span(const NamedOutput& output, std::string_view notice);

// kNotFound unless the task got to open it.
[[nodiscard]] Result<OutputFile> open_named(const NamedOutput& output);

}  // namespace muster::agent
