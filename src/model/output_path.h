#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "model/error.h"
#include "model/ids.h"

namespace muster {

struct OutputPathValues {
  TaskId task;
  JobId array{};  // The job's own id outside an array.
  std::int64_t index = 0;
  std::string_view name;
  std::string_view node;
};

// Fills in {id}, {attempt}, {rank}, {array}, {index}, {name} and {node}. {id:6} pads with zeros.
// `{{` is a brace.
// A job's name never adds a folder to the path.
[[nodiscard]] Result<std::string> expand_output_path(std::string_view pattern,
                                                     const OutputPathValues& values);

}  // namespace muster
