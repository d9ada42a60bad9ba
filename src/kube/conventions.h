#pragma once

#include <cstdint>
#include <string>

#include "kube/objects.h"
#include "kube/pod.h"

// How pods name their gang, their role and their queue, for muster and for the schedulers that operators
// know.
namespace muster::kube {

// In the order in which they count, if a pod follows several.
enum class Convention : std::uint8_t { kOwn, kVolcano, kCoscheduling, kKai, kKueue, kIndexedJob, kNone };

struct GangName {
  Convention convention = Convention::kNone;
  std::string name;

  // "Volcano PodGroup train". Empty for none.
  [[nodiscard]] std::string title() const;
  // Its size and its queue are those of another object.
  [[nodiscard]] bool has_an_object() const {
    return convention != Convention::kOwn && convention != Convention::kKueue &&
           convention != Convention::kNone;
  }
};

// All require a pod that has wishes.
[[nodiscard]] GangName gang_of(const PodInfo& pod);
// By which gangs and their objects are filed.
[[nodiscard]] std::string gang_key(const std::string& space, const std::string& title);
// By an annotation of the pod, or of its gang's object, which may be null.
[[nodiscard]] Result<std::optional<int>> size_named_by(const PodInfo& pod, const GroupInfo* group);
// Each is empty if there is none.
[[nodiscard]] const std::string& queue_named_by(const PodInfo& pod);
[[nodiscard]] const std::string& role_of(const PodInfo& pod);
// Ranks follow this order.
[[nodiscard]] bool comes_before(const PodInfo* a, const PodInfo* b);

// Up to `count` pods to be the gang, in the order of their ranks: first what each role is to have, then one
// of each role, and then the oldest. `short_role` is set if one has too few.
[[nodiscard]] std::vector<const PodInfo*> choose(std::vector<const PodInfo*> pods, std::size_t count,
                                                 std::map<std::string, int> wanted, std::string& short_role);

}  // namespace muster::kube
