#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/error.h"
#include "model/ids.h"
#include "model/resources.h"
#include "model/time.h"

namespace muster {

using Labels = std::map<std::string, std::string>;

// Groups of GPUs, by index, whose members reach each other over NVLink.
using GpuIslands = std::vector<std::vector<int>>;

// A real GPU, as its driver describes it.
struct GpuCard {
  std::string uuid;
  std::string name;
  Bytes memory;
  std::string pci;
  std::optional<int> numa_node;
  std::string fault;  // If not empty, no job gets this card.
};

// How busy a GPU is. Readings ride on heartbeats, and never reach the core or the store.
struct GpuReading {
  std::string uuid;
  std::optional<int> utilization;  // Percent.
  std::optional<Bytes> memory_used;
};

struct NumaNode {
  int index = 0;
  std::string cpus;  // As Linux lists them: 0-15,32-47.
  Bytes memory;
};

struct Hardware {
  MilliCpus cpus;
  Bytes memory;
  std::vector<NumaNode> numa;
  Gpus gpus;
  std::string gpu_type;
  Bytes gpu_memory;
  GpuIslands gpu_links;
  std::vector<GpuCard> cards;  // One for each GPU, or none if they are only declared.
  Quantities resources;

  [[nodiscard]] GpuSet usable_gpus() const;
};

struct DeclaredGpus {
  std::string type;
  Gpus count;
};

// What an administrator says about a node. It overrides what the agent finds.
struct NodeDeclaration {
  std::optional<MilliCpus> cpus;
  std::optional<Bytes> memory;
  std::optional<DeclaredGpus> gpus;
  std::optional<Bytes> gpu_memory;
  GpuIslands gpu_links;
  Quantities resources;
  Labels labels;
  std::string address;
};

// What an agent says about its node.
struct NodeReport {
  std::string agent_id;  // Of its state folder.
  std::string boot_id;   // If either id changes, the node's tasks are gone.
  std::string version;
  Hardware hardware;
  Labels labels;
  std::string address;                            // From which it reaches the server.
  std::string declared_address;                   // Overrides every other.
  std::map<std::string, std::string> interfaces;  // Name to address.
  std::optional<Uid> only_user;                   // An agent without root runs jobs for its own user alone.
  std::vector<std::string> warnings;              // What it can't enforce or find.
};

struct Drain {
  std::string reason;
  std::string by;
  Instant since;
};

enum class Presence : std::uint8_t {
  kDown,
  kRecovering,  // Connected, and ending tasks that the cluster has given up on.
  kUp,
};

struct Node {
  std::string name;
  NodeReport report;
  std::optional<Drain> drain;

  // Not stored: these follow from the connection and the configuration.
  Presence presence = Presence::kDown;
  Instant since;
  Hardware hardware;
  Labels labels;
  std::string address;
  std::vector<std::string> warnings;
};

using NodePtr = std::shared_ptr<const Node>;

[[nodiscard]] Hardware as_declared(Hardware found, const NodeDeclaration& declared);

// Names of nodes, queues and GPU models end up in paths, host lists and variables, so they are plain.
[[nodiscard]] Result<> validate_name(std::string_view what, std::string_view name);
[[nodiscard]] Result<> validate(const NodeDeclaration& declared);

}  // namespace muster
