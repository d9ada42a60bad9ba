#include "kube/namespaces.h"

#include <fmt/core.h>

#include <algorithm>

#include "kube/scene.h"
#include "model/text.h"

namespace muster::kube {
namespace {

constexpr const char* kDefault = "default";

std::vector<std::string> queues_of(const Policy& policy, const std::string& space) {
  for (const std::string& key : {space, std::string("*")}) {
    if (const auto* given = find_in(policy.config().kubernetes.namespaces, key)) return *given;
  }
  for (const std::string& name : {space, std::string(kDefault)}) {
    if (policy.find_queue(name) != nullptr) return {name};
  }
  if (policy.queues().size() == 2) return {policy.queues().back().name()};
  return {};
}

const Queue& first_leaf_of(const Policy& policy, const Queue& queue) {
  return queue.is_leaf() ? queue
                         : first_leaf_of(policy, *policy.find_queue(queue.config->queues.front().name));
}

}  // namespace

User user_for(const std::string& space) {
  // NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange): any number is a group's id.
  return {.uid = kPodsUid, .gid = Gid{UINT32_MAX}, .name = "ns:" + space};
}

Result<const Queue*> queue_for(const Policy& policy, const std::string& space, const std::string& named) {
  const std::vector<std::string> own = queues_of(policy, space);
  if (own.empty()) {
    return fail(ErrorCode::kForbidden, fmt::format("the namespace {} has no queue", space),
                "an administrator gives it one under `kubernetes: {namespaces: ...}`");
  }
  const Queue* queue = policy.find_queue(named);
  if (queue != nullptr &&
      std::ranges::any_of(own, [&](const std::string& name) { return queue->is_within(name); }))
    return policy.leaf_for(named, {});
  // Volcano's PodGroups name that one if their user named none.
  if (named.empty() || named == kDefault) return &first_leaf_of(policy, *policy.find_queue(own.front()));
  return fail(ErrorCode::kForbidden, fmt::format("the namespace {} has no queue {}", space, in_quotes(named)),
              fmt::format("it may use {}", listed(own)));
}

}  // namespace muster::kube
