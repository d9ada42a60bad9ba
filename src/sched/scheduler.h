#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "model/job.h"
#include "sched/node_index.h"
#include "sched/shape.h"

namespace muster::sched {

struct Start {
  JobId job{};
  std::vector<Task> tasks;  // Already held.
};

// First come, first served, with one line for each kind of node.
//
// A job stands in the line of every kind that it could use, and may take nodes only where it is first.
// So a large job is never overtaken on the nodes it needs, and never delays work on those it doesn't.
// A job that must wait for absent nodes steps out of line until they return.
//
// Only the front of a line can start, so an event wakes at most one class of jobs for each kind of node,
// however many wait.
class Scheduler {
 public:
  void set_node(const std::string& name, const NodeKind& kind, GpuSet usable, std::optional<Absence> absence);
  void remove_node(const std::string& name);

  // Both do nothing if it is already so. A job's place follows from its id, so a requeued job keeps it.
  void enqueue(JobId job, const Shape& shape);
  void withdraw(JobId job, const Shape& shape);

  // Whether something has changed that try_next has yet to look at.
  [[nodiscard]] bool awake() const { return nodes_changed_ || !stirred_.empty(); }

  // One unit of work: tries the earliest job that an event may have helped.
  [[nodiscard]] std::optional<Start> try_next();

  // For tasks that were placed before a restart.
  void hold(std::span<const Task> tasks);
  void release(std::span<const Task> tasks);

  [[nodiscard]] const Supply& supply() const { return nodes_.supply(); }
  [[nodiscard]] Resources held_on(const std::string& node) const { return nodes_.held_on(node); }

 private:
  struct Waiting {
    std::set<JobId> jobs;
    std::vector<KindIndex> lines;  // Where its first job stands; none while it is out of line.
  };
  using Classes = std::map<Shape, Waiting>;
  using Class = Classes::iterator;

  void join_lines(Class waiting);
  void leave_lines(Class waiting);
  void front_changed(KindIndex kind);
  void remove(Class waiting, JobId job);
  void adapt_to_nodes();
  [[nodiscard]] std::optional<Class> take_earliest_stirred();

  NodeIndex nodes_;
  Classes classes_;
  std::vector<std::map<JobId, Class>> lines_;  // For each kind: the classes, by their first job.
  std::map<JobId, Class> out_of_line_;
  std::set<KindIndex> stirred_;  // Kinds whose front job deserves a try.
  bool nodes_changed_ = false;
};

}  // namespace muster::sched
