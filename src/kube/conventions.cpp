#include "kube/conventions.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <initializer_list>
#include <map>
#include <ranges>
#include <set>
#include <utility>

#include "format/units.h"
#include "model/limits.h"

namespace muster::kube {
namespace {

// What one operator makes a label, another makes an annotation.
const std::string& first_of(const PodInfo& pod, std::initializer_list<const char*> keys) {
  for (const std::string key : keys) {
    for (const Labels* given : {&pod.wishes->annotations, &pod.labels}) {
      if (const std::string& value = value_in(*given, key); !value.empty()) return value;
    }
  }
  return value_in({}, "");
}

const std::string& index_of(const PodInfo& pod) {
  return first_of(pod, {"batch.kubernetes.io/job-completion-index", "training.kubeflow.org/replica-index",
                        "apps.kubernetes.io/pod-index"});
}

}  // namespace

std::string GangName::title() const {
  constexpr std::array kKinds{"gang", "Volcano PodGroup", "PodGroup", "KAI PodGroup", "pod group", "Job"};
  return convention == Convention::kNone
             ? ""
             : fmt::format("{} {}", kKinds.at(std::to_underlying(convention)), name);
}

GangName gang_of(const PodInfo& pod) {
  const std::array names{&first_of(pod, {"muster/gang"}),
                         &first_of(pod, {"scheduling.k8s.io/group-name", "scheduling.volcano.sh/group-name"}),
                         &first_of(pod, {"scheduling.x-k8s.io/pod-group"}),
                         &first_of(pod, {"pod-group-name"}),
                         &first_of(pod, {"kueue.x-k8s.io/pod-group-name"}),
                         &pod.wishes->batch_job};
  for (std::size_t at = 0; at < names.size(); ++at) {
    if (!names.at(at)->empty())
      return {.convention = static_cast<Convention>(at), .name = names.at(at)->substr(0, limits::kNameBytes)};
  }
  return {};
}

std::string gang_key(const std::string& space, const std::string& title) {
  return title.empty() ? "" : space + "/" + title;
}

Result<std::optional<int>> size_named_by(const PodInfo& pod, const GroupInfo* group) {
  const Convention convention = gang_of(pod).convention;
  const bool is_kueues =
      convention == Convention::kKueue && first_of(pod, {"muster/gang-size", "muster/gang_size"}).empty();
  const char* key = is_kueues ? "kueue.x-k8s.io/pod-group-total-count" : "muster/gang-size";
  std::string given = first_of(pod, {key, "muster/gang_size"});
  for (const char* own : {"muster/gang-size", "muster/gang_size"}) {
    if (given.empty() && group != nullptr) given = value_in(group->annotations, own);
  }
  if (given.empty() && (convention == Convention::kOwn || is_kueues))
    return fail(ErrorCode::kInvalid, fmt::format("it names its gang, but lacks the annotation {}", key));
  if (given.empty()) return std::nullopt;
  const Result<std::int64_t> size = format::parse_integer(given, 1, limits::kNodes);
  if (!size) return fail(ErrorCode::kInvalid, fmt::format("annotation {}: {}", key, size.error().message));
  if (convention == Convention::kNone && *size > 1)
    return fail(ErrorCode::kInvalid, "it gives the size of a gang, but lacks the annotation muster/gang");
  return static_cast<int>(*size);
}

const std::string& queue_named_by(const PodInfo& pod) {
  return first_of(pod, {"muster/queue", "kueue.x-k8s.io/queue-name", "kai.scheduler/queue",
                        "scheduling.volcano.sh/queue-name", "volcano.sh/queue-name"});
}

const std::string& role_of(const PodInfo& pod) {
  return first_of(
      pod, {"kai.scheduler/subgroup-name", "volcano.sh/task-spec", "training.kubeflow.org/replica-type",
            "training.kubeflow.org/job-role", "ray.io/group", "jobset.sigs.k8s.io/replicatedjob-name"});
}

bool comes_before(const PodInfo* a, const PodInfo* b) {
  if (const auto roles = role_of(*a) <=> role_of(*b); roles != 0) return roles < 0;
  const std::string& ours = index_of(*a);
  const std::string& theirs = index_of(*b);
  return ours == theirs ? NameOrder{}(a->name, b->name) : NameOrder{}(ours, theirs);
}

std::vector<const PodInfo*> choose(std::vector<const PodInfo*> pods, std::size_t count,
                                   std::map<std::string, int> wanted, std::string& short_role) {
  std::multimap<Instant, const PodInfo*> by_age;
  for (const PodInfo* pod : pods) by_age.emplace(pod->wishes->created, pod);
  const auto is_due = [&](const PodInfo* pod) {
    return wanted.contains(role_of(*pod)) && wanted[role_of(*pod)]-- > 0;
  };
  std::set<std::string> roles;
  const auto is_a_first = [&](const PodInfo* pod) { return roles.insert(role_of(*pod)).second; };
  std::multimap<int, const PodInfo*> ranked;
  for (const auto& [created, pod] : by_age)
    ranked.emplace((is_due(pod) ? 0 : 2) + (is_a_first(pod) ? 0 : 1), pod);
  pods.clear();
  for (const auto& [rank, pod] : ranked | std::views::take(count)) pods.push_back(pod);
  std::ranges::sort(pods, comes_before);
  for (const auto& [role, missing] : wanted) {
    if (missing > 0) short_role = role;
  }
  return pods;
}

}  // namespace muster::kube
