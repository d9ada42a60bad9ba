#pragma once

#include <map>
#include <string>
#include <string_view>

// File names with % in them.
namespace muster::slurm {

// What each letter stands for. Numbers may be padded, as in %4a.
struct PatternValue {
  std::string text;
  bool is_number = false;
  bool is_placeholder = false;  // Then `text` is the name of one in a job's output path.
};
using PatternValues = std::map<char, PatternValue>;

// A value never adds a folder. A letter without one stays as it is, and so does all of a name with a
// backslash.
[[nodiscard]] std::string expand_pattern(std::string_view pattern, const PatternValues& values);
// For a batch script's files: in muster's own form, to be filled in when the job starts.
[[nodiscard]] std::string as_output_path(std::string_view pattern, const std::string& user, bool is_array);
[[nodiscard]] bool pattern_has(std::string_view pattern, std::string_view letters);

}  // namespace muster::slurm
