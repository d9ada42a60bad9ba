#include "model/pods.h"

#include <fmt/core.h>

#include <array>
#include <utility>

namespace muster {

std::string to_text(const Tie& tie) {
  constexpr std::array kVerbs{"near", "apart from", "spread evenly with"};
  Selector own = tie.pods;
  std::erase_if(own, [](const Requirement& each) { return each.key == kNamespaceLabel; });
  const std::string how =
      fmt::format("{} pods with {}", kVerbs.at(std::to_underlying(tie.kind)), to_text(own));
  return tie.key == kNodeNameLabel || tie.key == kClusterLabel ? how : fmt::format("{}, by {}", how, tie.key);
}

}  // namespace muster
