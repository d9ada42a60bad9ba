#include "kube/selectors.h"

#include <algorithm>
#include <array>

#include "model/pods.h"

namespace muster::kube {
namespace {

Requirement requirement_in(Json expression) {
  constexpr std::array<std::string_view, 6> kOperators{"In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"};
  const auto* known = std::ranges::find(kOperators, expression["operator"].text());
  if (known == kOperators.end()) return {.key = expression["key"].text()};
  return {.key = expression["key"].text(),
          .test = static_cast<Requirement::Test>(known - kOperators.begin()),
          .values = expression["values"].texts()};
}

}  // namespace

Selector selector_for(const Labels& labels) {
  Selector selector;
  for (const auto& [key, value] : labels) selector.push_back({.key = key, .values = {value}});
  return selector;
}

Selector label_selector(Json selector) {
  if (!selector.is_there()) return {{.key = kNamespaceLabel}};
  Selector all = selector_for(selector["matchLabels"].labels());
  for (const Json expression : selector["matchExpressions"].items())
    all.push_back(requirement_in(expression));
  return all;
}

Alternatives node_selector(Json terms) {
  Alternatives any;
  for (const Json term : terms.items()) {
    Selector all;
    for (const Json expression : term["matchExpressions"].items()) all.push_back(requirement_in(expression));
    // The name is the one field that can be matched.
    for (const Json expression : term["matchFields"].items())
      all.emplace_back(requirement_in(expression)).key = kNodeNameLabel;
    if (!all.empty()) any.push_back(std::move(all));
  }
  return any;
}

Alternatives topology_selector(Json terms) {
  Alternatives any;
  for (const Json term : terms.items()) {
    Selector& all = any.emplace_back();
    for (const Json each : term["matchLabelExpressions"].items())
      all.push_back({.key = each["key"].text(), .values = each["values"].texts()});
  }
  return any;
}

}  // namespace muster::kube
