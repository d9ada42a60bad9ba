#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

namespace muster {

using Labels = std::map<std::string, std::string>;

// A test of one label. One that is absent passes only kNotIn and kAbsent.
struct Requirement {
  enum class Test : std::uint8_t { kIn, kNotIn, kExists, kAbsent, kAbove, kBelow };

  std::string key;
  Test test = Test::kIn;
  std::vector<std::string> values;

  friend auto operator<=>(const Requirement&, const Requirement&) = default;
};

// All must hold, so an empty one matches anything.
using Selector = std::vector<Requirement>;
// One must match, so an empty one matches nothing.
using Alternatives = std::vector<Selector>;

[[nodiscard]] bool matches(const Selector& selector, const Labels& labels);
[[nodiscard]] bool matches_each(std::span<const Alternatives> all, const Labels& labels);

// "zone in (a, b), app=web".
[[nodiscard]] std::string to_text(const Selector& selector);
[[nodiscard]] std::string to_text(const Alternatives& alternatives);

// Kubernetes' taints are written KEY=VALUE:EFFECT, and what tolerates those may have * for each part.
[[nodiscard]] bool tolerates(const std::vector<std::string>& tolerated, std::span<const std::string> taints);

}  // namespace muster
