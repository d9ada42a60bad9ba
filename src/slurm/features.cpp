#include "slurm/features.h"

#include <algorithm>

#include "model/limits.h"
#include "model/text.h"
#include "slurm/options.h"

namespace muster::slurm {
namespace {

std::string feature_of(const Labels::value_type& label) {
  const auto& [key, value] = label;
  return value.empty() || value == "true" || value == "yes" ? key : value;
}

// Reads from left to right, as Slurm does: & binds no tighter than |.
class Expression {
 public:
  Expression(std::string_view text, std::span<const api::Node> nodes) : rest_(text), nodes_(nodes) {}

  Result<std::vector<bool>> whole() {
    Result<std::vector<bool>> met = chain(0);
    if (met && !rest_.empty()) return fail(ErrorCode::kInvalid, "it has a ) too many");
    return met;
  }

  Meeting common;

 private:
  Result<std::vector<bool>> chain(std::size_t depth) {
    Result<std::vector<bool>> met = operand(depth);
    while (met && !rest_.empty() && !rest_.starts_with(')')) {
      const bool is_either = rest_.starts_with('|');
      common.by_name |= is_either;
      rest_.remove_prefix(1);
      const Result<std::vector<bool>> next = operand(depth);
      MUSTER_TRY(next);
      for (std::size_t at = 0; at < nodes_.size(); ++at)
        (*met)[at] = is_either ? (*met)[at] || (*next)[at] : (*met)[at] && (*next)[at];
    }
    return met;
  }

  Result<std::vector<bool>> operand(std::size_t depth) {
    if (depth > limits::kNesting) return fail(ErrorCode::kTooLarge, "it is nested too deeply");
    if (!rest_.starts_with('(')) return feature();
    rest_.remove_prefix(1);
    Result<std::vector<bool>> met = chain(depth + 1);
    if (met && !rest_.starts_with(')')) return fail(ErrorCode::kInvalid, "a ( is not closed");
    if (met) rest_.remove_prefix(1);
    return met;
  }

  Result<std::vector<bool>> feature() {
    const std::string name(rest_.substr(0, rest_.find_first_of("&|,)")));
    rest_.remove_prefix(name.size());
    std::vector<bool> met;
    std::set<std::string> known;
    Labels sources;
    for (const api::Node& node : nodes_) {
      const std::vector<std::string> features = features_of(node);
      known.insert(features.begin(), features.end());
      met.push_back(
          std::ranges::any_of(features, [&](const std::string& each) { return same_word(each, name); }));
      if (same_word(node.gpu_type, name)) common.gpu_type = node.gpu_type;
      for (const auto& label : node.labels) {
        if (same_word(feature_of(label), name)) sources.insert(label);
      }
    }
    if (std::ranges::count(met, true) == 0) {
      return fail(ErrorCode::kNeverFits, "Invalid feature specification: no node has " + in_quotes(name),
                  suggest(name, std::vector(known.begin(), known.end())));
    }
    common.labels.merge(sources);
    return met;
  }

  std::string_view rest_;
  std::span<const api::Node> nodes_;
};

}  // namespace

std::vector<std::string> features_of(const api::Node& node) {
  std::vector<std::string> features;
  for (const auto& label : node.labels) {
    if (label.second != "false" && label.second != "no") features.push_back(feature_of(label));
  }
  if (!node.gpu_type.empty() && std::ranges::count(features, node.gpu_type) == 0)
    features.push_back(node.gpu_type);
  return features;
}

Result<Meeting> nodes_meeting(std::string_view constraint, std::span<const api::Node> nodes) {
  if (constraint.find_first_of("[*") != std::string_view::npos) {
    return fail(ErrorCode::kInvalid, "muster can't honour counts or square brackets in it",
                "for nodes of one rack, use --switches or --segment");
  }
  Expression expression(constraint, nodes);
  const Result<std::vector<bool>> met = expression.whole();
  MUSTER_TRY(met);
  Meeting meeting = std::move(expression.common);
  for (std::size_t at = 0; at < nodes.size(); ++at) {
    if ((*met)[at]) meeting.nodes.push_back(nodes[at].name);
    const bool has_common = std::ranges::includes(nodes[at].labels, meeting.labels) &&
                            (meeting.gpu_type.empty() || meeting.gpu_type == nodes[at].gpu_type);
    meeting.by_name |= has_common != (*met)[at];
  }
  if (meeting.nodes.empty())
    return fail(ErrorCode::kNeverFits, "no node has all of " + in_quotes(constraint));
  return meeting;
}

}  // namespace muster::slurm
