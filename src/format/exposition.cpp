#include "format/exposition.h"

#include <charconv>
#include <cmath>

#include "format/units.h"

namespace muster::format {
namespace {

// A label's value may have any character, and an exemplar with braces of its own may follow.
std::string_view after_labels(std::string_view rest) {
  bool is_quoted = false;
  for (std::size_t at = 0; at < rest.size(); ++at) {
    if (rest[at] == '}' && !is_quoted) return rest.substr(at + 1);
    if (rest[at] == '"') is_quoted = !is_quoted;
    if (rest[at] == '\\') ++at;
  }
  return {};
}

}  // namespace

std::optional<double> sum_of_metric(std::string_view text, std::string_view name) {
  std::optional<double> sum;
  for (std::string_view line : split(text, '\n')) {
    line = trimmed(line);
    if (!line.starts_with(name) || line.find_first_of("{ \t", name.size()) != name.size()) continue;
    line = trimmed(line.substr(name.size()));
    if (line.starts_with('{')) line = trimmed(after_labels(line));
    double value = 0;
    if (std::from_chars(line.begin(), line.end(), value).ec == std::errc{} &&
        std::isfinite(sum.value_or(0) + value))
      sum = sum.value_or(0) + value;
  }
  return sum;
}

}  // namespace muster::format
