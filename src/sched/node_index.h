#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "model/job.h"
#include "sched/best_fit.h"
#include "sched/supply.h"

namespace muster::sched {

// Every node, filed by its kind and by what it has free. Each change costs O(log nodes).
class NodeIndex {
 public:
  // Adds a node or changes it. What its tasks hold stays held, even if the node has shrunk beneath them.
  void set(const std::string& name, const NodeKind& kind, GpuSet usable, std::optional<Absence> absence);

  // Requires: nothing is held there.
  void remove(const std::string& name);

  // Turns picks into tasks on named nodes, in rank order, without holding anything yet.
  // Requires: they were made for Horizon::kNow from the present supply.
  [[nodiscard]] std::vector<Task> resolve(std::span<const Pick> picks) const;

  // Both return the kind of the task's node.
  KindIndex hold(const Task& task);
  KindIndex release(const Task& task);

  [[nodiscard]] Resources held_on(const std::string& name) const;

  // Kinds keep their index for good.
  [[nodiscard]] const Supply& supply() const { return supply_; }
  void set_first_in_line(KindIndex kind, std::optional<JobId> job) { supply_[kind].first_in_line = job; }

 private:
  struct Entry {
    KindIndex kind = 0;
    GpuSet usable;
    GpuSet held_gpus;
    Resources held;
    std::optional<Absence> absence;
  };
  struct Members {
    std::map<Resources, std::set<std::string, NameOrder>> by_free;
    std::map<std::string, Absence, NameOrder> absent;
  };

  KindIndex index_of(const NodeKind& kind);
  [[nodiscard]] Resources free_on(const Entry& entry) const;
  void file(const std::string& name, const Entry& entry);
  void unfile(const std::string& name, const Entry& entry);
  void name_one_absent(KindIndex kind);

  std::unordered_map<std::string, Entry> nodes_;  // Never iterated, so its order decides nothing.
  std::map<NodeKind, KindIndex> kinds_;
  Supply supply_;
  std::vector<Members> members_;  // Parallel to supply_.
};

}  // namespace muster::sched
