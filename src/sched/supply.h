#pragma once

#include <compare>
#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/ids.h"
#include "model/resources.h"
#include "model/time.h"
#include "sched/shape.h"

namespace muster::sched {

// Nodes of one kind differ only in what they have free.
struct NodeKind {
  Resources capacity;
  std::string gpu_type;
  std::optional<Uid> only_user;

  friend auto operator<=>(const NodeKind&, const NodeKind&) = default;
};

// Why a node takes no work.
struct Absence {
  std::string node;
  std::string state;  // "down", "drained".
  Instant since;
};

struct KindSupply {
  NodeKind kind;
  int total = 0;
  int available = 0;
  std::map<Resources, int> by_free;    // How many available nodes have exactly that much free.
  std::optional<Absence> absent;       // One of the others, to name in reasons.
  std::optional<JobId> first_in_line;  // The earliest waiting job that could use this kind.
};

using KindIndex = std::size_t;

// The cluster as placement sees it: counts of equal nodes. Its size follows the variety in the cluster,
// not the number of nodes, so it is cheap to search and to copy into a snapshot.
using Supply = std::vector<KindSupply>;

// What one task of `group` takes on such a node, with defaults filled in; nothing if it can never run there.
[[nodiscard]] std::optional<Resources> demand_on(const NodeKind& kind, const GroupShape& group, Uid user);

// Whether any of the shape's tasks could run on such a node.
[[nodiscard]] bool can_use(const NodeKind& kind, const Shape& shape);

}  // namespace muster::sched
