#include "kube/gang_rules.h"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "kube/objects.h"
#include "model/text.h"

namespace muster::kube {
namespace {

Result<> keep_apart(JobSpec& spec, TaskGroup& group, const Tie& tie, bool is_own_group,
                    const Policy& policy) {
  if (tie.key == kClusterLabel)
    return fail(ErrorCode::kInvalid, "several pods of its gang use a claim that only one pod may have");
  if (tie.key == kNodeNameLabel || tie.key == kHostnameLabel) {
    (is_own_group ? group.pod_rules.stack : spec.share_nodes) = false;
    return {};
  }
  if (!is_own_group)
    return not_implemented(fmt::format("keeping pods of a gang that differ apart by {}", tie.key));
  const Result<std::string> level = level_for(tie.key, policy);
  MUSTER_TRY(level);
  if (!group.placing.spread.empty() && group.placing.spread != *level)
    return not_implemented("spreading a gang by two labels");
  group.placing.spread = *level;
  return {};
}

Result<> honour(JobSpec& spec, TaskGroup& group, const Tie& tie, const Policy& policy) {
  std::span<const Pod> rest = spec.pods.members;
  for (const TaskGroup& other : spec.groups) {
    const std::span<const Pod> pods = rest.first(other.nodes.value_or(1));
    rest = rest.subspan(pods.size());
    const bool is_own_group = &other == &group;
    if ((is_own_group && pods.size() == 1) ||
        std::ranges::none_of(pods, [&](const Pod& pod) { return matches(tie.pods, pod.labels); }))
      continue;
    if (tie.kind != Tie::Kind::kNear) {
      MUSTER_TRY(keep_apart(spec, group, tie, is_own_group, policy));
      continue;
    }
    const Result<std::string> level = level_for(tie.key, policy);
    MUSTER_TRY(level);
    MUSTER_TRY(keep_in_one_domain(spec, *level));
  }
  return {};
}

}  // namespace

std::unexpected<Error> not_implemented(std::string_view what) {
  return fail(ErrorCode::kInvalid, fmt::format("muster does not implement {}", what),
              "do without, or use another scheduler for this pod");
}

Result<std::string> level_for(const std::string& name, const Policy& policy) {
  const Config& config = policy.config();
  const std::vector<std::string> levels =
      config.topology.empty() ? std::vector<std::string>{kFabricLabel} : config.topology;
  for (const std::string& level : levels) {
    const bool is_the_clique = level == kFabricLabel && name == kCliqueLabel;
    if (level == name || value_in(config.kubernetes.labels, level) == name || is_the_clique) return level;
  }
  return fail(ErrorCode::kInvalid,
              fmt::format("it is to be placed by {}, which is no level of the topology", in_quotes(name)),
              fmt::format("there {} {}; an administrator adds others under `topology`",
                          levels.size() == 1 ? "is" : "are", listed(levels)));
}

Result<> keep_in_one_domain(JobSpec& spec, const std::string& level) {
  for (TaskGroup& group : spec.groups) {
    if (group.placing.segment || (!group.placing.within.empty() && group.placing.within != level))
      return not_implemented(
          fmt::format("keeping a gang within one {} and parts of it within others", level));
    group.placing.within = level;
  }
  spec.pods.in_one_domain = spec.groups.size() > 1;
  return {};
}

Result<> honour_ties_within(JobSpec& spec, const Policy& policy) {
  for (TaskGroup& group : spec.groups) {
    for (const Tie& tie : group.pod_rules.ties) MUSTER_TRY(honour(spec, group, tie, policy));
  }
  // Giving `within` up would give the pods' own affinity up with it.
  const auto has_affinity = [](const TaskGroup& group) {
    return std::ranges::count(group.pod_rules.ties, Tie::Kind::kNear, &Tie::kind) > 0;
  };
  if (std::ranges::any_of(spec.groups, has_affinity)) spec.within_for.reset();
  return {};
}

}  // namespace muster::kube
