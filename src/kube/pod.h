#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "kube/demand.h"
#include "model/pods.h"
#include "model/task_end.h"

namespace muster::kube {

// A tie whose namespaces have yet to be looked up.
struct Term {
  Tie tie;
  std::vector<std::string> spaces;
  std::optional<Selector> space_selector;  // Those count too.

  friend bool operator==(const Term&, const Term&) = default;
};

// What matters only for a pod that muster is to place.
struct Wishes {
  Labels annotations;
  Instant created;
  int priority = 0;
  bool never_evicts = false;
  bool is_gated = false;
  Duration grace{};
  std::optional<Duration> deadline;
  std::vector<Alternatives> nodes;
  Labels prefer;
  std::vector<std::string> tolerate;
  std::vector<std::string> claims;
  std::string unsupported;  // A hard constraint that muster does not implement.
  std::string batch_job;    // That made it, if that is indexed.

  std::string owner;  // The uid of its controller.

  friend bool operator==(const Wishes&, const Wishes&) = default;
};

struct PodInfo {
  std::string space;
  std::string name;
  std::string uid;
  std::string version;
  std::string node;
  Labels labels;  // With its namespace, its host ports and its claims.
  Demand demand;
  std::vector<Term> terms;
  bool is_ready = false;
  bool is_leaving = false;     // It has been deleted, and has yet to go.
  std::optional<TaskEnd> end;  // If it has succeeded or failed.
  std::optional<Wishes> wishes;
  std::string gang;  // Its key. Empty for a pod on its own.
  bool is_gone = false;
  bool had_ended_before = false;  // It was deleted.

  // As its PodScheduled condition has them.
  std::string told_reason;
  std::string told_message;

  // Whether they differ in nothing that bears on any decision.
  [[nodiscard]] bool is_like(const PodInfo& other) const;
  [[nodiscard]] bool waits() const { return wishes && node.empty() && !is_over() && !is_leaving; }
  [[nodiscard]] bool holds_room() const { return !node.empty() && !is_over(); }
  [[nodiscard]] bool is_over() const { return end || is_gone; }
};

// Every pod that uses that claim has it.
[[nodiscard]] std::string claim_label(const std::string& key);

// It has wishes if it names one of those schedulers.
[[nodiscard]] PodInfo read_pod(Json pod, std::span<const std::string> scheduler_names);

}  // namespace muster::kube
