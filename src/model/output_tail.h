#pragma once

#include <cstdint>
#include <string>

#include "model/job_spec.h"

namespace muster {

// The end of what a task wrote. The server keeps it, so that a dead node does not take the error with it.
struct OutputTail {
  static constexpr std::int64_t kLongest = 8192;

  OutputStream stream = OutputStream::kStdout;
  std::int64_t offset = 0;  // Where `text` begins in the whole.
  std::string text;
};

}  // namespace muster
