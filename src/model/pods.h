#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/resources.h"
#include "model/selector.h"

// Kubernetes' work, in the core's words.
namespace muster {

// Labels that muster adds, so that one kind of rule serves for all. No real label can have such a key.
inline constexpr const char* kNodeNameLabel = "(node)";
inline constexpr const char* kClusterLabel = "(cluster)";  // Every node has the same.
inline constexpr const char* kNamespaceLabel = "(namespace)";

// A node has only so many places for pods, which count as a resource.
inline constexpr const char* kPodsResource = "pods";

// A rule about where other pods are. Nodes with the same value of the label `key` are one domain.
struct Tie {
  enum class Kind : std::uint8_t {
    kNear,   // In a domain that has one of them. Anywhere, if there is none and it is one itself.
    kApart,  // In a domain that has none. They are kept out of its domain in turn.
    kEven,   // Where it leaves the domain at most `max_skew` of them above the emptiest.
  };

  Kind kind = Kind::kApart;
  Selector pods;
  std::string key;

  // Only for kEven.
  int max_skew = 1;
  int min_domains = 1;                                // With fewer, the emptiest counts as having none.
  std::vector<Alternatives> among;                    // Only such nodes count,
  std::optional<std::vector<std::string>> tolerated;  // and with this, only those without other taints.

  friend auto operator<=>(const Tie&, const Tie&) = default;
};

// "apart from pods with app=web, by zone".
[[nodiscard]] std::string to_text(const Tie& tie);

// Where the pods of one group may run, beyond what a Placing can say.
struct PodRules {
  std::vector<Alternatives> nodes;
  std::vector<Tie> ties;
  bool stack = false;  // Several of them may be on one node.

  [[nodiscard]] bool empty() const { return nodes.empty() && ties.empty() && !stack; }
  friend auto operator<=>(const PodRules&, const PodRules&) = default;
};

struct Pod {
  std::string name;
  std::string uid;
  Labels labels;

  friend bool operator==(const Pod&, const Pod&) = default;
};

// What makes a job one of pods. It runs only on Kubernetes' nodes, and no other job does.
struct Pods {
  std::string space;         // Their namespace.
  std::string gang;          // Empty for a pod on its own.
  std::vector<Pod> members;  // One for each rank.
  std::string digest;        // Of the spec before its admission, to tell when the pods have changed.
  bool never_evicts = false;
  bool in_one_domain = false;  // Its groups' `within` is about them all together.

  [[nodiscard]] bool empty() const { return members.empty(); }
  friend bool operator==(const Pods&, const Pods&) = default;
};

// A pod that holds room on a node, and belongs to no job. Nobody knows when it will end.
struct Outsider {
  Resources basic;
  Quantities resources;
  Labels labels;
  std::vector<Tie> ties;

  friend bool operator==(const Outsider&, const Outsider&) = default;
};

}  // namespace muster
