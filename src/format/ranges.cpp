#include "format/ranges.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <unordered_set>
#include <utility>

#include "format/units.h"
#include "model/limits.h"
#include "model/text.h"

namespace muster::format {
namespace {

constexpr std::string_view kDigits = "0123456789";

// "3" or "3-7".
Result<IndexRange> parse_range(std::string_view text, std::int64_t least, std::int64_t most) {
  const std::size_t dash = text.find('-', 1);
  const auto first = parse_integer(text.substr(0, dash), least, most);
  MUSTER_TRY(first);
  const auto last =
      dash == std::string_view::npos ? first : parse_integer(text.substr(dash + 1), least, most);
  MUSTER_TRY(last);
  if (*last < *first) {
    return fail(ErrorCode::kInvalid, fmt::format("the range {} runs backwards", in_quotes(text)),
                fmt::format("write {}-{}", *last, *first));
  }
  return IndexRange{.first = *first, .last = *last};
}

std::unexpected<Error> too_many_hosts() {
  return fail(ErrorCode::kTooLarge,
              fmt::format("the host list is beyond the limit of {} names", limits::kNodes));
}

// Each of the stems, followed by each number that the brackets hold.
Result<std::vector<std::string>> multiply(const std::vector<std::string>& stems, std::string_view brackets) {
  std::vector<std::string> names;
  for (const std::string& stem : stems) {
    MUSTER_TRY(validate_name("node", stem + "0"));
    for (const std::string_view part : split(brackets, ',')) {
      const auto range = parse_range(part, 0, limits::kArrayIndex);
      MUSTER_TRY(range);
      if (std::ssize(names) + range->size() > limits::kNodes) return too_many_hosts();
      const std::size_t width = std::min<std::size_t>(trimmed(part.substr(0, part.find('-'))).size(), 65);
      for (std::int64_t n = range->first; n <= range->last; ++n)
        names.push_back(fmt::format("{}{:0{}}", stem, n, width));
    }
  }
  if (names.empty()) return fail(ErrorCode::kInvalid, "the host list has empty brackets");
  return names;
}

// Takes one pattern off the front, up to a comma outside brackets.
Result<std::vector<std::string>> take_pattern(std::string_view& text) {
  Result<std::vector<std::string>> names = std::vector<std::string>{""};
  while (!text.empty() && !text.starts_with(',')) {
    const bool brackets = text.starts_with('[');
    const std::size_t end = brackets ? text.find(']') : std::min(text.find_first_of("[,"), text.size());
    if (end == std::string_view::npos) {
      return fail(ErrorCode::kInvalid, "the host list has a [ without its ]",
                  "inside YAML's own brackets or braces, put the list in quotes");
    }
    if (brackets) {
      names = multiply(*names, text.substr(1, end - 1));
      MUSTER_TRY(names);
    } else {
      for (std::string& name : *names) name += trimmed(text.substr(0, std::min<std::size_t>(end, 256)));
    }
    text.remove_prefix(end + (brackets ? 1 : 0));
  }
  return names;
}

struct Numbered {
  std::string_view stem;
  std::string_view digits;
};

Numbered numbered(std::string_view name) {
  const std::size_t start = name.find_last_not_of(kDigits) + 1;
  if (name.size() - start > 9) return {.stem = name};
  return {.stem = name.substr(0, start), .digits = name.substr(start)};
}

// "1-3,7" for names that share a stem.
std::string fold_numbers(std::span<const std::string> names) {
  std::vector<std::string> runs;
  for (std::size_t at = 0; at < names.size();) {
    const std::string_view first = numbered(names[at]).digits;
    std::int64_t next = parse_integer(first, 0, limits::kArrayIndex).value_or(0) + 1;
    std::size_t end = at + 1;
    while (end < names.size() && numbered(names[end]).digits == fmt::format("{:0{}}", next++, first.size()))
      ++end;
    runs.push_back(end - at == 1 ? std::string(first)
                                 : fmt::format("{}-{}", first, numbered(names[end - 1]).digits));
    at = end;
  }
  return joined(runs, ",");
}

Result<IndexRange> parse_stepped_range(std::string_view text) {
  const std::size_t colon = text.find(':');
  auto range = parse_range(text.substr(0, colon), 0, limits::kArrayIndex);
  if (!range || colon == std::string_view::npos) return range;
  const auto step = parse_integer(text.substr(colon + 1), 1, limits::kArrayIndex);
  MUSTER_TRY(step);
  range->step = *step;
  return range;
}

std::optional<std::int64_t> repeated_index(const ArraySpec& array) {
  if (array.ranges.size() == 1) return std::nullopt;
  std::vector<std::int64_t> all;
  for (const IndexRange& range : array.ranges) {
    for (std::int64_t index = range.first; index <= range.last; index += range.step) all.push_back(index);
  }
  std::ranges::sort(all);
  const auto twice = std::ranges::adjacent_find(all);
  return twice == all.end() ? std::nullopt : std::optional(*twice);
}

}  // namespace

Result<std::vector<std::string>> parse_host_list(std::string_view text) {
  std::vector<std::string> all;
  for (text = trimmed(text); !text.empty();
       text = trimmed(text.substr(std::min<std::size_t>(text.size(), 1)))) {
    auto names = take_pattern(text);
    MUSTER_TRY(names);
    if (std::ssize(all) + std::ssize(*names) > limits::kNodes) return too_many_hosts();
    for (std::string& name : *names) {
      MUSTER_TRY(validate_name("node", name));
      all.push_back(std::move(name));
    }
  }
  if (all.empty()) return fail(ErrorCode::kInvalid, "the host list is empty", "write it like n[1-4]");
  return all;
}

std::string host_list_text(std::span<const std::string> names) {
  std::vector<std::string> patterns;
  while (!names.empty()) {
    const Numbered first = numbered(names.front());
    const auto kin = [&](const std::string& name) {
      return !first.digits.empty() && numbered(name).stem == first.stem && !numbered(name).digits.empty();
    };
    const auto count =
        static_cast<std::size_t>(std::find_if_not(names.begin() + 1, names.end(), kin) - names.begin());
    patterns.push_back(count == 1 ? names.front()
                                  : fmt::format("{}[{}]", first.stem, fold_numbers(names.first(count))));
    names = names.subspan(count);
  }
  return joined(patterns, ",");
}

std::vector<std::string> each_once(std::vector<std::string> names) {
  if (names.size() < 2) return names;
  std::unordered_set<std::string> seen;
  std::vector<std::string> firsts;
  for (std::string& name : names) {
    if (seen.insert(name).second) firsts.push_back(std::move(name));
  }
  return firsts;
}

Result<ArraySpec> parse_array(std::string_view text) {
  const auto invalid = [&](const Error& error) {
    return fail(error.code, error.message,
                error.hint.empty() ? "write it like 0-99, 1,3,5 or 0-99%10" : error.hint);
  };
  ArraySpec array;
  if (const std::size_t percent = text.find('%'); percent != std::string_view::npos) {
    const auto cap = parse_integer(text.substr(percent + 1), 1, limits::kArrayElements);
    if (!cap) return invalid(cap.error());
    array.most_running = *cap;
    text = text.substr(0, percent);
  }
  for (const std::string_view part : split(text, ',')) {
    const auto range = parse_stepped_range(part);
    if (!range) return invalid(range.error());
    array.ranges.push_back(*range);
  }
  if (array.ranges.empty()) return invalid({.message = "the array has no indices"});
  if (array.size() > limits::kArrayElements || array.ranges.size() > limits::kArrayRanges) {
    return fail(
        ErrorCode::kTooLarge,
        fmt::format("the array has {} elements in {}; the limits are {} and {}", array.size(),
                    counted(std::ssize(array.ranges), "range"), limits::kArrayElements, limits::kArrayRanges),
        "give each element more work, or submit several arrays");
  }
  if (const auto twice = repeated_index(array))
    return fail(ErrorCode::kInvalid, fmt::format("index {} is given twice", *twice));
  return array;
}

std::string array_text(const ArraySpec& array) {
  std::vector<std::string> parts;
  for (const IndexRange& range : array.ranges) {
    std::string part = std::to_string(range.first);
    if (range.last != range.first) part += fmt::format("-{}", range.last);
    if (range.last != range.first && range.step != 1) part += fmt::format(":{}", range.step);
    parts.push_back(std::move(part));
  }
  return joined(parts, ",") + (array.most_running ? fmt::format("%{}", *array.most_running) : "");
}

Result<PortRange> parse_port_range(std::string_view text) {
  const auto range = parse_range(text, 1024, 65535);
  MUSTER_TRY(range);
  return PortRange{.first = static_cast<int>(range->first), .last = static_cast<int>(range->last)};
}

}  // namespace muster::format
