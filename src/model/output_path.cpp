#include "model/output_path.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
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

// {id:6} as {id} and 6.
std::pair<std::string, int> without_width(std::string_view placeholder) {
  const std::size_t colon = placeholder.find(':');
  if (colon == std::string_view::npos) return {std::string(placeholder), 0};
  std::uint8_t width = 0;
  const auto [end, code] = std::from_chars(placeholder.begin() + colon + 1, placeholder.end(), width);
  if (code != std::errc{} || std::string_view(end, placeholder.end()) != "}") return {};
  return {std::string(placeholder.substr(0, colon)) + "}", width};
}

}  // namespace

Result<std::string> expand_output_path(std::string_view pattern, const OutputPathValues& values) {
  if (!pattern.contains('{')) return std::string(pattern);
  const std::map<std::string, std::string, std::less<>> known{
      {"{id}", to_text(values.task.job)},
      {"{attempt}", std::to_string(values.task.attempt)},
      {"{rank}", std::to_string(values.task.rank)},
      {"{array}", to_text(values.array)},
      {"{index}", std::to_string(values.index)},
      {"{name}", as_file_name(values.name)},
      {"{node}", std::string(values.node)},
      {"{pipeline}", to_text(values.array)}};  // A pipeline fills that in itself; any other job is its own.
  std::string path;
  while (!pattern.empty()) {
    if (!pattern.starts_with('{') || pattern.starts_with("{{")) {
      path += pattern.front();
      pattern.remove_prefix(pattern.starts_with("{{") ? 2 : 1);
      continue;
    }
    const std::string_view placeholder = pattern.substr(0, std::min(pattern.find('}'), pattern.size()) + 1);
    const auto [name, width] = without_width(placeholder);
    const auto found = known.find(name);
    if (found == known.end()) {
      std::vector<std::string> names;
      names.reserve(known.size());
      for (const auto& entry : known) names.push_back(entry.first);
      return fail(ErrorCode::kInvalid, "unknown placeholder " + in_quotes(placeholder) + " in an output path",
                  suggest(placeholder, names));
    }
    path += fmt::format("{:0>{}}", found->second, width);
    pattern.remove_prefix(placeholder.size());
  }
  return path;
}

}  // namespace muster
