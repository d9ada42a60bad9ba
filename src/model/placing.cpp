#include "model/placing.h"

#include <fmt/core.h>

#include "model/limits.h"
#include "model/text.h"

namespace muster {
namespace {

Result<> check_segment(const Placing& placing, std::optional<int> nodes) {
  if (!placing.segment) return {};
  const int segment = *placing.segment;
  if (placing.within.empty())
    return fail(ErrorCode::kInvalid, "segment is given, but no level", "name one with --within");
  if (segment < 1) return fail(ErrorCode::kInvalid, "segment must be at least 1");
  if (!nodes || *nodes % segment == 0) return {};
  std::vector<std::string> divisors;
  for (int each = *nodes; each >= 1; --each) {
    if (*nodes % each == 0) divisors.push_back(std::to_string(each));
  }
  return fail(ErrorCode::kInvalid,
              fmt::format("a segment of {} does not divide the gang of {}", segment, counted(*nodes, "node")),
              "these do: " + listed(divisors));
}

}  // namespace

Result<> validate(const Placing& placing, std::optional<int> nodes) {
  for (const auto& [field, count] : {std::pair("require", placing.require.size()),
                                     {"prefer", placing.prefer.size()},
                                     {"tolerate", placing.tolerate.size()},
                                     {"prefer_gpu_type", placing.prefer_gpu_type.size()}}) {
    if (count > limits::kConditions) {
      return fail(ErrorCode::kTooLarge,
                  fmt::format("{} has {} entries; the limit is {}", field, count, limits::kConditions));
    }
  }
  return check_segment(placing, nodes);
}

std::string to_text(const Labels& labels) {
  std::vector<std::string> pairs;
  for (const auto& [key, value] : labels) pairs.push_back(fmt::format("{}={}", key, value));
  return joined(pairs, ", ");
}

std::vector<std::string> conditions_of(const Placing& placing) {
  std::vector<std::string> phrases;
  if (placing.exclusive) phrases.emplace_back("to itself");
  if (!placing.require.empty()) phrases.push_back("labelled " + to_text(placing.require));
  if (!placing.on_nodes.empty()) phrases.push_back("out of " + listed(placing.on_nodes.names, 4));
  if (!placing.exclude_nodes.empty())
    phrases.push_back("other than " + listed(placing.exclude_nodes.names, 4));
  if (placing.segment) {
    phrases.push_back(fmt::format("each {} within one {}", *placing.segment, placing.within));
  } else if (!placing.within.empty()) {
    phrases.push_back("within one " + placing.within);
  }
  if (!placing.spread.empty()) phrases.push_back("no two in one " + placing.spread);
  return phrases;
}

}  // namespace muster
