#pragma once

#include <absl/container/btree_map.h>

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "model/job_spec.h"
#include "model/policy.h"
#include "sched/node_index.h"

namespace muster::sched {

struct GroupShape {
  int nodes = 1;
  MilliGpus gpus_per_node;
  std::optional<MilliCpus> cpus;
  std::optional<Bytes> memory;
  std::optional<Bytes> gpu_memory;
  std::string mig;
  std::vector<std::string> gpu_type;
  Quantities resources;
  Placing placing;
  std::vector<Alternatives> selectors;
  std::vector<Bond> bonds;
  bool stacks = false;

  [[nodiscard]] bool has_gpus() const { return gpus_per_node > MilliGpus{0} || gpu_memory || !mig.empty(); }
  friend auto operator<=>(const GroupShape&, const GroupShape&) = default;
};

// All that placement knows of a job, but for how long it may run. Jobs of one shape fit in the same places.
struct Shape {
  std::vector<GroupShape> groups;
  std::optional<Uid> user;   // Only where some node is for one user alone.
  std::uint64_t sets = 0;    // The node sets that it may use,
  bool outside_sets = true;  // and whether it may use nodes that are in none.
  std::uint64_t pools = 0;   // Likewise for pools.
  bool outside_pools = true;
  std::uint64_t bookings = 0;  // Those that are open to it.
  bool fills = false;          // It may use room that is held for others,
  Duration safe_for{};         // but can't be told to leave before this,
  Duration grace{};            // and takes this long to. Only where there are bookings.
  NodeFilter affinity;         // From where the jobs run that it is to be near, or apart from.
  std::optional<std::vector<std::string>>
      only_on;              // In order. For a job in line, the nodes that have its inputs.
  bool has_inputs = false;  // They are to be there before it starts.
  bool is_of_pods = false;
  bool shares_nodes = false;
  bool in_one_domain = false;

  friend auto operator<=>(const Shape&, const Shape&) = default;
};

[[nodiscard]] GroupShape shape_of(const TaskGroup& group, int nodes);
// A group that names no number of nodes counts as one node, and an elastic one has its fewest.
[[nodiscard]] std::vector<GroupShape> group_shapes(const JobSpec& spec);
// "2 nodes with 8 h100 GPUs and 64 CPUs each".
[[nodiscard]] std::string to_text(const Shape& shape);

// How a group's nodes must lie. The two are levels of the topology.
struct GangRules {
  int nodes = 1;
  int segment = 1;  // So many are to be within one domain.
  std::optional<int> within;
  std::optional<int> spread;
  bool stacks = false;  // Several of its tasks may be on one node.
};

// For each group, the kinds of node that are open to it.
using Offers = std::vector<std::vector<const Offer*>>;

// What is worked out once for all jobs of a shape.
struct ShapeClass {
  const Shape* shape = nullptr;
  std::vector<int> choosiest_first;  // Lest a modest group take the only nodes that would suit another.
  Charge once;                       // What the job counts for wherever it runs.
  std::int64_t gpus = 0;             // In all, as a Quantity.
  int tasks = 0;
  std::vector<GangRules> rules;    // For each group.
  bool is_particular = false;      // About nodes of one kind: by their names, labels or domains.
  bool doubles_up = false;         // It may have several tasks on a node,
  mutable std::set<Amounts> sums;  // and what those take together is kept here, for its spots to point at.
  std::deque<Offer> storage;
  Offers offers;
  GpuShare least_gpus;  // That any of the offers takes.
  std::size_t kinds_seen = 0;
  int users = 0;
  struct Length {
    int jobs = 0;
    std::size_t mark = 0;  // Its bit in the line's summaries.
  };
  absl::btree_map<Duration, Length> lengths;  // Of the jobs that stand in line.

  // The shape sleeps: a job that would run longer than `longest` is known not to fit, unless on nodes that
  // have been freed since. With those, the bound is `reach`.
  std::optional<Duration> longest;
  Duration reach = kForever;
};

// Interns shapes. Every call is O(log shapes), and O(kinds) for one that is new.
class Shapes {
 public:
  Shapes(const Policy& policy, Dimensions& dimensions, NodeIndex& nodes)
      : policy_(policy), dimensions_(dimensions), nodes_(nodes) {}

  [[nodiscard]] ShapeClass& acquire(Shape shape);
  static void release(ShapeClass& shape) { --shape.users; }
  // Only between passes, which know shapes by their address.
  void drop_unused();
  // After a new kind of node has appeared.
  void update_offers();

  [[nodiscard]] const std::vector<ShapeClass*>& all() { return all_; }

  // For a task that has its amounts already.
  [[nodiscard]] Amounts with_named(const Resources& basic, const Quantities& resources) const;
  [[nodiscard]] Charge charge_on(const NodeKind& kind, const Amounts& amounts, GpuShare share = {}) const;
  void add_cluster_wide(Charge& charge, const Quantities& resources) const;

 private:
  void update_offers(ShapeClass& shape);
  [[nodiscard]] std::optional<Offer> offer_on(KindIndex index, const Shape& shape,
                                              const GroupShape& group) const;

  const Policy& policy_;
  Dimensions& dimensions_;
  NodeIndex& nodes_;
  std::map<std::pair<std::uint64_t, Shape>, ShapeClass>
      classes_;  // By a digest, which spares most comparisons.
  std::vector<ShapeClass*> all_;
};

}  // namespace muster::sched
