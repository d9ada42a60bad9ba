#pragma once

#include <span>

#include "kube/mirror.h"
#include "model/policy.h"

// From pods to a job.
namespace muster::kube {

// One pod, in the core's words.
struct Draft {
  const PodInfo* pod = nullptr;
  TaskGroup group;                 // Of that pod alone.
  Labels job_fields;               // Which the pods of a gang must agree on.
  bool is_within_by_role = false;  // Its `within` is not about the gang's other roles.
};

// An error holds up only this pod.
[[nodiscard]] Result<Draft> draft_of(const PodInfo& pod, const GroupInfo& gang, const Mirror& mirror,
                                     const Policy& policy);

// Pods that are alike make one group. Requires: there is at least one, and they are in the order of their
// ranks.
[[nodiscard]] Result<JobSpec> spec_of(std::span<const Draft> drafts, const Policy& policy);

[[nodiscard]] Pod member_for(const Draft& draft);
// Whether it could have the room of one of that group, on that node.
[[nodiscard]] bool can_stand_in(const Draft& draft, const TaskGroup& group, const Node& node);

}  // namespace muster::kube
