#include "slurm/patterns.h"

#include <fmt/core.h>

#include <algorithm>

#include "format/units.h"

namespace muster::slurm {
namespace {

constexpr std::int64_t kWidest = 10;

std::string filled_in(const PatternValue& value, std::int64_t width) {
  if (!value.is_number) width = 0;
  if (value.is_placeholder)
    return width == 0 ? fmt::format("{{{}}}", value.text) : fmt::format("{{{}:{}}}", value.text, width);
  std::string text = fmt::format("{:0>{}}", value.text, width);
  std::ranges::replace(text, '/', '_');
  return text == "." || text == ".." ? std::string(text.size(), '_') : text;
}

}  // namespace

std::string expand_pattern(std::string_view pattern, const PatternValues& values) {
  std::string path;
  if (pattern.contains('\\')) {
    std::ranges::remove_copy(pattern, std::back_inserter(path), '\\');
    return path;
  }
  while (!pattern.empty()) {
    const std::size_t end =
        pattern.starts_with('%') ? pattern.find_first_not_of("0123456789", 1) : std::string_view::npos;
    const auto value = end == std::string_view::npos ? values.end() : values.find(pattern[end]);
    if (value == values.end()) {
      path += pattern.front();
      pattern.remove_prefix(pattern.starts_with("%%") ? 2 : 1);
      continue;
    }
    const std::int64_t width = format::parse_integer(pattern.substr(1, end - 1), 0, INT32_MAX).value_or(0);
    path += filled_in(value->second, std::min(width, kWidest));
    pattern.remove_prefix(end + 1);
  }
  return path;
}

std::string as_output_path(std::string_view pattern, const std::string& user, bool is_array) {
  std::string escaped;
  for (const char letter : pattern) escaped.append(letter == '{' ? 2 : 1, letter);
  const auto number = [](const char* name) {
    return PatternValue{.text = name, .is_number = true, .is_placeholder = true};
  };
  const PatternValue zero{.text = "0", .is_number = true};
  const std::string path =
      expand_pattern(escaped, {{'A', number("array")},
                               {'a', is_array ? number("index") : PatternValue{.text = "4294967294"}},
                               {'J', number("id")},
                               {'j', number("id")},
                               {'N', {.text = "node", .is_placeholder = true}},
                               {'n', zero},
                               {'s', {.text = "batch"}},
                               {'t', zero},
                               {'u', {.text = user}},
                               {'x', {.text = "name", .is_placeholder = true}}});
  // No shell has seen it, so it is a folder of that name.
  return path.starts_with('~') ? "./" + path : path;
}

bool pattern_has(std::string_view pattern, std::string_view letters) {
  return std::ranges::any_of(letters, [&](char letter) {
    return expand_pattern(pattern, {{letter, {.text = "0"}}}) !=
           expand_pattern(pattern, {{letter, {.text = "1"}}});
  });
}

}  // namespace muster::slurm
