#pragma once

#include <string>
#include <string_view>

#include "model/ids.h"

// Each user has a folder of their own in a node's cache, which only their processes write in:
//
//   in-KEY-VERSION-BYTES/data   an input, whole. Whoever uses it has a shared lock on the folder above that.
//   draft-KEY                   one that is being fetched, and is likewise locked
//   run-TASK                    links to a task's inputs, and its copy of the code
//   out-TASK                    its outputs
//
// The agent goes by these names alone, and so never reads what a user has written.
namespace muster::agent::layout {

inline constexpr std::string_view kEntry = "in-";
inline constexpr std::string_view kDraft = "draft-";
inline constexpr std::string_view kRun = "run-";
inline constexpr std::string_view kOutputs = "out-";

[[nodiscard]] inline std::string run_of(const std::string& folder, const TaskId& task) {
  return folder + "/" + std::string(kRun) + to_text(task);
}
[[nodiscard]] inline std::string outputs_of(const std::string& folder, const TaskId& task) {
  return folder + "/" + std::string(kOutputs) + to_text(task);
}

}  // namespace muster::agent::layout
