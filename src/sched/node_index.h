#pragma once

#include <absl/container/btree_set.h>

#include <boost/unordered/unordered_flat_map.hpp>
#include <climits>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "model/ids.h"
#include "sched/amounts.h"

namespace muster::sched {

struct Running;

// Nodes of one kind differ only in what they have free.
struct NodeKind {
  Amounts capacity;
  std::string gpu_type;
  std::optional<Uid> only_user;
  std::uint64_t sets = 0;

  friend auto operator<=>(const NodeKind&, const NodeKind&) = default;
};

// Why a node takes no work.
struct Absence {
  std::string node;
  std::string state;  // "down", "drained".
  Instant since;
  bool is_brief = false;  // As far as anyone can tell yet. Room there is still reserved, but not given out.
};

struct Occupant {
  Running* job = nullptr;
  Amounts amounts;
  GpuSet gpus;
  Instant end;  // At the latest.
};

// Room that is kept from other jobs during [from, until). A job heeds only holds whose turn is before its
// own.
struct Hold {
  static constexpr int kBookingsTurn = -2;
  static constexpr int kClaimsTurn = -1;
  static constexpr int kLastTurn = INT_MAX;

  int turn = 0;
  JobId job{};
  std::uint64_t booking = 0;  // Its bit, if it is one.
  Amounts amounts;
  Instant from;
  Instant until;
  bool for_some_day = false;
  std::uint64_t gives_way_to = 0;  // Jobs of these bookings, which have begun here and are not for its own.
};

using KindIndex = std::size_t;

struct NodeSlot {
  std::string name;
  int number = 0;  // Breaks ties.
  KindIndex kind = 0;
  GpuSet usable;
  GpuSet held_gpus;
  Amounts held;
  Amounts free;
  Instant first_end = kSomeDay;
  Instant last_end;
  std::optional<Absence> absence;
  std::vector<Occupant> occupants;
  std::vector<Hold> holds;

  [[nodiscard]] bool is_expected() const { return !absence || absence->is_brief; }
};

// The nodes of one kind. The order by what is free has only those that are available, and the others only
// those that are expected.
struct Stock {
  NodeKind kind;
  int total = 0;
  int expected = 0;  // Available, or only briefly away.
  int available = 0;
  absl::btree_set<std::pair<Resources, int>> by_free;
  absl::btree_set<std::tuple<Instant, Resources, int>> by_last_end;  // And then by how little they hold.
  absl::btree_set<std::pair<Instant, int>> by_first_end;             // Only where an end is known.
  std::map<int, Absence> absent;
};

// Every node, filed by its kind, by what it has free and by when it will have more. A change costs O(log
// nodes).
class NodeIndex {
 public:
  // Adds a node or changes it. What its tasks hold stays held, even if the node has shrunk beneath them.
  NodeSlot& set(const std::string& name, const NodeKind& kind, GpuSet usable, std::optional<Absence> absence);
  // Requires: nothing runs there.
  void remove(const std::string& name);

  void occupy(NodeSlot& node, const Occupant& occupant);
  void vacate(NodeSlot& node, const Running* job);
  void set_end(NodeSlot& node, const Running* job, Instant end);

  // Null if there is none. A node keeps its address for good, and a kind its index.
  [[nodiscard]] NodeSlot* find(const std::string& name) const;
  [[nodiscard]] NodeSlot& operator[](int number) { return slots_[number]; }
  [[nodiscard]] const std::deque<Stock>& stocks() const { return stocks_; }
  [[nodiscard]] std::size_t size() const { return by_name_.size(); }
  // Of all nodes, up or down.
  [[nodiscard]] const Amounts& capacity() const { return capacity_; }

  // Calls `visit` for each available node of that kind that has `demand` free, the fullest first, until it
  // returns false. O(those, and classes of equal nodes).
  template <class Visit>
  void each_with_room(KindIndex kind, const Amounts& demand, Visit visit) {
    const auto& by_free = stocks_[kind].by_free;
    const Resources need = demand.basic();
    for (auto next = by_free.lower_bound({need, 0}); next != by_free.end();) {
      const Resources& free = next->first;
      if (!free.covers(need)) {
        next = by_free.lower_bound({{free.gpus, std::max(free.cpus, need.cpus), need.memory}, 0});
        continue;
      }
      NodeSlot& node = slots_[next++->second];
      if (node.free.covers(demand) && !visit(node)) return;
    }
  }

 private:
  void file(NodeSlot& node);
  void unfile(const NodeSlot& node);
  void count(const NodeSlot& node, int change);

  std::deque<NodeSlot> slots_;
  boost::unordered_flat_map<std::string, NodeSlot*>
      by_name_;  // Never iterated, so its order decides nothing.
  std::map<NodeKind, KindIndex> kinds_;
  std::deque<Stock> stocks_;
  Amounts capacity_;
};

}  // namespace muster::sched
