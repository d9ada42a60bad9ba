#include "model/selector.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <optional>

#include "model/container.h"
#include "model/text.h"

namespace muster {
namespace {

using Test = Requirement::Test;

std::optional<std::int64_t> number_in(const std::string& text) {
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

bool passes(const Requirement& requirement, const Labels& labels) {
  const auto& [key, test, values] = requirement;
  const auto label = labels.find(key);
  if (label == labels.end()) return test == Test::kNotIn || test == Test::kAbsent;
  if (test == Test::kExists || test == Test::kAbsent) return test == Test::kExists;
  if (test == Test::kIn || test == Test::kNotIn)
    return (std::ranges::count(values, label->second) > 0) == (test == Test::kIn);
  const std::optional<std::int64_t> own = number_in(label->second);
  const std::optional<std::int64_t> bound = values.size() == 1 ? number_in(values.front()) : std::nullopt;
  return own && bound && (test == Test::kAbove ? *own > *bound : *own < *bound);
}

std::string text_of(const Requirement& requirement) {
  const auto& [key, test, values] = requirement;
  const std::string all = listed(values, 4);
  switch (test) {
    case Test::kIn: return values.size() == 1 ? key + "=" + all : fmt::format("{} among {}", key, all);
    case Test::kNotIn: return fmt::format("{} other than {}", key, all);
    case Test::kExists: return key;
    case Test::kAbsent: return "no " + key;
    case Test::kAbove: return key + ">" + all;
    case Test::kBelow: break;
  }
  return key + "<" + all;
}

}  // namespace

bool matches(const Selector& selector, const Labels& labels) {
  return std::ranges::all_of(selector, [&](const Requirement& each) { return passes(each, labels); });
}

bool matches_each(std::span<const Alternatives> all, const Labels& labels) {
  return std::ranges::all_of(all, [&](const Alternatives& alternatives) {
    return std::ranges::any_of(alternatives, [&](const Selector& each) { return matches(each, labels); });
  });
}

std::string to_text(const Selector& selector) {
  std::vector<std::string> parts(selector.size());
  std::ranges::transform(selector, parts.begin(), text_of);
  return parts.empty() ? "any labels" : joined(parts, " and ");
}

std::string to_text(const Alternatives& alternatives) {
  constexpr std::size_t kMostShown = 3;
  std::vector<std::string> parts;
  for (const Selector& each : std::span(alternatives).first(std::min(alternatives.size(), kMostShown)))
    parts.push_back(to_text(each));
  if (alternatives.size() > kMostShown)
    parts.push_back(fmt::format("{} more", alternatives.size() - kMostShown));
  return parts.empty() ? "what no node has" : joined(parts, " or ");
}

bool tolerates(const std::vector<std::string>& tolerated, std::span<const std::string> taints) {
  return std::ranges::all_of(taints, [&](const std::string& taint) {
    return taint.contains(':') ? matches_any(tolerated, taint) : std::ranges::count(tolerated, taint) > 0;
  });
}

}  // namespace muster
