#include "model/output_path.h"

#include <algorithm>
#include <map>
#include <vector>

#include "model/text.h"

namespace muster {
namespace {

std::string as_file_name(std::string_view name) {
  std::string safe(name);
  std::ranges::replace(safe, '/', '_');
  if (safe == "." || safe == "..") std::ranges::fill(safe, '_');
  return safe;
}

}  // namespace

Result<std::string> expand_output_path(std::string_view pattern, const OutputPathValues& values) {
  if (!pattern.contains('{')) return std::string(pattern);
  const std::map<std::string, std::string, std::less<>> known{
      {"{id}", to_text(values.task.job)},           {"{attempt}", std::to_string(values.task.attempt)},
      {"{rank}", std::to_string(values.task.rank)}, {"{array}", to_text(values.array)},
      {"{index}", std::to_string(values.index)},    {"{name}", as_file_name(values.name)},
      {"{node}", std::string(values.node)}};
  std::string path;
  while (!pattern.empty()) {
    if (!pattern.starts_with('{') || pattern.starts_with("{{")) {
      path += pattern.front();
      pattern.remove_prefix(pattern.starts_with("{{") ? 2 : 1);
      continue;
    }
    const std::string_view placeholder = pattern.substr(0, std::min(pattern.find('}'), pattern.size()) + 1);
    const auto found = known.find(placeholder);
    if (found == known.end()) {
      std::vector<std::string> names;
      names.reserve(known.size());
      for (const auto& [name, value] : known) names.push_back(name);
      return fail(ErrorCode::kInvalid, "unknown placeholder " + in_quotes(placeholder) + " in an output path",
                  suggest(placeholder, names));
    }
    path += found->second;
    pattern.remove_prefix(placeholder.size());
  }
  return path;
}

}  // namespace muster
