#pragma once

#include <span>
#include <string_view>

namespace muster::fuzz {

// Gives any text to one family of parsers. It aborts if what they accept does not hold up.
struct Target {
  std::string_view name;
  void (*run)(std::string_view text) = nullptr;
};

[[nodiscard]] std::span<const Target> targets();

}  // namespace muster::fuzz
