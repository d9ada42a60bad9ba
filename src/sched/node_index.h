#pragma once

#include <absl/container/btree_map.h>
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
#include "sched/offer.h"
#include "sched/topology.h"

namespace muster::sched {

struct Running;

// Why a node takes no work.
struct Absence {
  std::string node;
  std::string state;  // "down", "drained".
  Instant since;
  bool is_brief = false;  // As far as anyone can tell yet. Room there is still reserved, but not given out.
  bool is_rest = false;   // Its pool has it off, or is starting or stopping it.
};

struct Occupant {
  Running* job = nullptr;
  Use use;
  Instant end;  // At the latest.
  Resident resident;
};

// Room that is kept from other jobs during [from, until). A job heeds only holds whose turn is before its
// own.
struct Hold {
  static constexpr int kBookingsTurn = -2;
  static constexpr int kClaimsTurn = -1;
  static constexpr int kLastTurn =
      INT_MAX;  // Such a hold is only an intention, of a job that fetches its inputs.

  int turn = 0;
  JobId job{};
  std::uint64_t booking = 0;  // Its bit, if it is one.
  Use use;
  Instant from;
  Instant until;
  bool for_some_day = false;
  std::uint64_t gives_way_to = 0;  // Jobs of these bookings, which have begun here and are not for its own.
};

// What a node has free, in short. Nodes of one kind with the same are as good as each other: a class.
struct Vacancy {
  GpuShare gpus;  // Its blank cards, and the largest piece that any other has room for.
  MilliCpus cpus;
  Bytes memory;
  std::uint32_t pattern = 0;  // A hash of how the rest lies.

  friend auto operator<=>(const Vacancy&, const Vacancy&) = default;
};

// Where a node stands in the orders by end.
struct EndFiling {
  KindIndex kind = 0;
  Instant first_end;
  Instant last_end;
  Resources held;
};

struct NodeSlot {
  std::string name;
  int number = 0;  // Breaks ties.
  KindIndex kind = 0;
  const NodeKind* traits = nullptr;  // Of that kind.
  KindIndex sound_kind = 0;          // Were none of its GPUs ailing.
  Room room;
  Vacancy vacancy;
  Resources held;  // With what outsiders do.
  Instant first_end = kSomeDay;
  Instant last_end;
  Instant last_end_on_gpus;  // Of the occupants that have any of its usable ones.
  std::vector<Occupant> occupants;
  std::vector<Hold> holds;
  Topology::Place place;
  std::optional<Absence> absence;
  NodePtr record;
  std::optional<EndFiling> filed_by_end;
  bool is_misfiled = false;
  Amounts outside;  // What pods of no job have taken.

  [[nodiscard]] bool is_expected() const { return !absence || absence->is_brief; }
  [[nodiscard]] bool has_labels(const Labels& labels) const;
  // What it would have free if all its jobs ended.
  [[nodiscard]] Room empty_room() const;
  // Whether the offer is for this node, whatever it has free.
  [[nodiscard]] bool suits(const Offer& offer) const { return offer.kind == kind && is_selected_for(offer); }
  [[nodiscard]] bool would_suit(const Offer& offer) const {
    return offer.kind == sound_kind && is_selected_for(offer);
  }
  [[nodiscard]] bool is_selected_for(const Offer& offer) const {
    return !offer.selection || offer.selection->has[number];
  }
};

// Whether a task could have its demand of that room, and one of its pieces.
[[nodiscard]] bool has_place_for(const Room& room, const Offer& offer);

// The nodes of one kind. The order by what is free has only those that are available, and the others only
// those that are expected.
struct Stock {
  NodeKind kind;
  int total = 0;     // Here and in `absent`, a node counts for its sound kind.
  int expected = 0;  // Available, or only briefly away.
  int available = 0;
  absl::btree_set<std::pair<Vacancy, int>> by_free;
  // As of the last NodeIndex::sort_by_ends.
  absl::btree_set<std::tuple<Instant, Resources, int>> by_last_end;  // And then by how little they hold.
  absl::btree_set<std::pair<Instant, int>> by_first_end;             // Only where an end is known.
  std::map<int, Absence> absent;

  // Those that are available and empty, by their innermost domain; and those domains by how few they have.
  absl::btree_map<int, std::vector<int>> idle_in;
  absl::btree_set<std::pair<std::size_t, int>> by_idle;
};

// Where a search goes from the node that it has just seen.
enum class Next : std::uint8_t { kNode, kClass, kMoreGpus, kStop };

// Every node, filed by its kind, by what it has free and by when it will have more. A change costs O(log
// nodes).
class NodeIndex {
 public:
  explicit NodeIndex(std::vector<std::string> levels) : topology_(std::move(levels)) {}

  // Adds a node or changes it. What its tasks hold stays held, even if the node has shrunk beneath them.
  NodeSlot& set(NodePtr record, const NodeKind& sound, const NodeKind& kind, std::optional<Absence> absence,
                const Amounts& outside);
  void set_absence(NodeSlot& node, std::optional<Absence> absence);
  // Requires: nothing runs there.
  void remove(const std::string& name);

  void occupy(NodeSlot& node, const Occupant& occupant);
  void vacate(NodeSlot& node, const Running* job);
  void set_end(NodeSlot& node, const Running* job, Instant end);
  // Only planning reads the orders by end, and a node may change many times between plans. O(those that have
  // changed × log nodes).
  void sort_by_ends();

  // Null if there is none. A node keeps its address for good, and a kind its index.
  [[nodiscard]] NodeSlot* find(const std::string& name) const;
  [[nodiscard]] NodeSlot& operator[](int number) { return slots_[number]; }
  // With those that have been removed, which have no record.
  [[nodiscard]] std::deque<NodeSlot>& slots() { return slots_; }
  [[nodiscard]] const std::deque<Stock>& stocks() const { return stocks_; }
  [[nodiscard]] const Topology& topology() const { return topology_; }
  [[nodiscard]] std::size_t size() const { return by_name_.size(); }
  // Of all nodes, up or down.
  [[nodiscard]] const Resources& capacity() const { return capacity_; }
  // Null for a filter that is empty. O(nodes) for one that is new.
  [[nodiscard]] std::shared_ptr<const Selection> select(const NodeFilter& filter);
  // Brings the selections that have bonds up to date, and adds the nodes that any has gained. O(nodes) for
  // each whose pods have moved.
  void follow_pods(std::vector<NodeSlot*>& gained);
  [[nodiscard]] Census& census() { return census_; }

  // Calls `visit` for each available node that has room for the offer now, the fullest first unless the offer
  // selects only a few. It returns a Next. O(those, and classes of nodes).
  template <class Visit>
  void each_with_room(const Offer& offer, Visit visit) {
    const auto fits = [&](const NodeSlot& node) {
      return node.suits(offer) && has_place_for(node.room, offer);
    };
    if (offer.selection && offer.selection->members.size() <= kFewSelected) {
      for (const int number : offer.selection->members) {
        if (NodeSlot& node = slots_[number]; !node.absence && fits(node) && visit(node) == Next::kStop)
          return;
      }
      return;
    }
    const auto& by_free = stocks_[offer.kind].by_free;
    const Vacancy need{
        .gpus = offer.gpus(), .cpus = offer.demand.basic().cpus, .memory = offer.demand.basic().memory};
    for (auto next = by_free.lower_bound({need, 0}); next != by_free.end();) {
      const Vacancy& free = next->first;
      if (free.cpus < need.cpus || free.memory < need.memory) {
        next = by_free.lower_bound({{free.gpus, std::max(free.cpus, need.cpus), need.memory}, 0});
        continue;
      }
      NodeSlot& node = slots_[next++->second];
      const Next onward = fits(node) ? visit(node) : Next::kNode;
      if (onward == Next::kStop) return;
      if (onward == Next::kClass && next != by_free.end() && next->first == free)
        next = by_free.upper_bound({free, INT_MAX});
      if (onward == Next::kMoreGpus) next = by_free.lower_bound({{.gpus = free.gpus + GpuShare{1}}, 0});
    }
  }

 private:
  static constexpr std::size_t kFewSelected = 256;

  [[nodiscard]] KindIndex index_of(const NodeKind& kind);
  void file(NodeSlot& node);
  void unfile(const NodeSlot& node);
  void note_new_ends(NodeSlot& node);
  void file_as_idle(const NodeSlot& node, bool is_idle);
  void count(const NodeSlot& node, int change);
  void reselect(const NodeSlot& node);
  void count_outsiders(const NodeSlot& node, int times);
  [[nodiscard]] Census::CountPtr count_for(const Bond& bond);
  [[nodiscard]] std::uint64_t changes_to(const Selection& selection) const;
  void fill(const NodeFilter& filter, Selection& selection, std::vector<NodeSlot*>* gained);

  std::deque<NodeSlot> slots_;
  // Never iterated, so its order decides nothing.
  boost::unordered_flat_map<std::string, NodeSlot*> by_name_;
  std::map<NodeKind, KindIndex> kinds_;
  std::deque<Stock> stocks_;
  std::vector<NodeSlot*> misfiled_;
  Resources capacity_;
  Topology topology_;
  std::map<NodeFilter, std::shared_ptr<Selection>> selections_;
  Census census_;
  std::uint64_t changes_to_nodes_ = 0;
  bool have_pods_moved_ = false;
};

}  // namespace muster::sched
