#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/node.h"
#include "sched/room.h"

namespace muster::sched {

// Nodes of one kind differ only in their labels and in what they have free.
struct NodeKind {
  struct Instance {
    std::string profile;
    Piece piece;

    friend auto operator<=>(const Instance&, const Instance&) = default;
  };

  Amounts capacity;
  std::string gpu_type;
  Bytes gpu_memory;
  GpuSet usable;                // Whole, or shared.
  GpuSet working;               // With those that are good only for MIG.
  Gpus ailing;                  // Left out of both. They keep their share of the CPUs and memory.
  std::vector<GpuSet> islands;  // None if all are in one, or each is alone.
  std::vector<GpuSet> sockets;  // By NUMA node; likewise.
  std::vector<Instance> instances;
  std::vector<std::string> taints;
  std::optional<Uid> only_user;
  std::uint64_t sets = 0;
  bool runs_pods = false;
  std::uint64_t pool = 0;  // Its bit, if it is in one.

  [[nodiscard]] bool has_gpus() const { return working != GpuSet{}; }
  friend auto operator<=>(const NodeKind&, const NodeKind&) = default;
};

using KindIndex = std::size_t;

[[nodiscard]] NodeKind kind_of(const Node& node, const Amounts& capacity, std::uint64_t sets,
                               GpuSet without = {});

// That many of the free cards: from as few islands as can be, and the fullest that will do; within those,
// the same by NUMA node. Requires: there are that many.
[[nodiscard]] GpuSet closest_cards(const NodeKind& kind, GpuSet free, Gpus count);
[[nodiscard]] int islands_under(const NodeKind& kind, GpuSet cards);

}  // namespace muster::sched
