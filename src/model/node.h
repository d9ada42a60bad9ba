#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/error.h"
#include "model/health.h"
#include "model/ids.h"
#include "model/mig.h"
#include "model/pods.h"
#include "model/resources.h"
#include "model/shared.h"
#include "model/time.h"

namespace muster {

// An agent gives it to a node whose GPUs reach other nodes' over NVLink. It is the one level of a cluster
// that names none.
inline constexpr const char* kFabricLabel = "nvlink";

struct HostList {
  std::vector<std::string> names;

  [[nodiscard]] bool empty() const { return names.empty(); }
  friend auto operator<=>(const HostList&, const HostList&) = default;
};

// Groups of GPUs, by index, whose members reach each other over NVLink.
using GpuIslands = std::vector<std::vector<int>>;

// A real GPU, as its driver describes it.
struct GpuCard {
  std::string uuid;
  std::string name;
  Bytes memory;
  std::string pci;
  std::optional<int> minor;  // Of its device node.
  std::optional<int> numa_node;
  std::string fault;                   // If not empty, no job gets this card.
  std::string nic;                     // The nearest network card for RDMA.
  bool mig_mode = false;               // An administrator has partitioned it,
  std::vector<MigInstance> instances;  // and made these.
};

// How busy a GPU is. Readings ride on heartbeats and never reach the core. The store gets hourly sums.
struct GpuReading {
  std::string uuid;
  std::optional<int> utilization;  // Percent.
  std::optional<Bytes> memory_used;
  std::optional<int> temperature;  // Celsius.
  std::optional<int> watts;
  // Bytes sent in a second. A network card's are split among the GPUs that it is nearest to.
  std::optional<std::int64_t> nvlink_rate;
  std::optional<std::int64_t> network_rate;
};

struct GpuProcess {
  int pid = 0;
  Bytes memory;
};

struct NumaNode {
  int index = 0;
  std::string cpus;  // As Linux lists them: 0-15,32-47.
  Bytes memory;
};

// What keeps a job within its share of a GPU.
enum class ShareLimit : std::uint8_t { kNone, kWatched, kMps };

struct Hardware {
  MilliCpus cpus;
  Bytes memory;
  std::vector<NumaNode> numa;
  Gpus gpus;
  std::string gpu_type;
  Bytes gpu_memory;
  GpuIslands gpu_links;
  SharedList<GpuCard> cards;  // One for each GPU, or none if they are only declared.
  Quantities resources;

  bool mig = false;  // Its GPUs may be partitioned on demand.
  ShareLimit share_limit = ShareLimit::kNone;
  bool runs_pods = false;  // It is Kubernetes', and has no agent.

  // Those that can be given out whole, or shared.
  [[nodiscard]] GpuSet usable_gpus() const;
  // With those that are good only for MIG instances.
  [[nodiscard]] GpuSet working_gpus() const;
  // The instances that a job could be given on that card, whether they exist or would be made.
  [[nodiscard]] std::vector<MigInstance> instances_on(int card) const;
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
  std::optional<bool> mig;
  std::optional<bool> pin_cpus;
  std::optional<bool> login;  // It offers nothing.
  Labels labels;
  std::vector<std::string> taints;
  std::string address;
  bool runs_pods = false;  // Only in a replay.
};

// What an agent says about its node.
struct NodeReport {
  // Rises when agents learn something that an earlier one would skip without a word.
  static constexpr int kGeneration = 2;
  static constexpr int kConfining = 1;  // Checks, containers, secrets and credentials.
  static constexpr int kStaging = 2;    // Inputs, outputs, code and ports.

  std::string agent_id;  // Of its state folder.
  std::string boot_id;   // If either id changes, the node's tasks are gone.
  std::string version;
  int generation = 0;
  std::string
      credential;  // The hash of the secret by which the server knows its agent. The server fills it in.
  Hardware hardware;
  Labels labels;
  std::vector<std::string> taints;
  MilliCpus pinnable;            // The CPUs that it really has, unless it is not to pin jobs.
  std::string address;           // From which it reaches the server.
  std::string declared_address;  // Overrides every other.
  std::map<std::string, std::string> interfaces;  // Name to address.
  std::optional<Uid> only_user;                   // An agent without root runs jobs for its own user alone.
  std::vector<std::string> warnings;              // What it can't enforce or find.
  NodeHealth health;
  bool is_cordoned = false;  // In Kubernetes.

  [[nodiscard]] bool is_before(int needed) const {
    return !version.empty() && generation < needed && !hardware.runs_pods;
  }
};

struct Drain {
  enum class Cause : std::uint8_t {
    kAdmin,
    kCheck,  // It ends when all checks pass.
    kQuarantine,
    kFault,  // The node could not start a task.
    kReboot,
    kCordon,  // It ends when Kubernetes says so.
  };

  std::string reason;
  std::string by;
  Instant since;
  Cause cause = Cause::kAdmin;
  std::string hook;  // How the repair or the reboot is going, once that has been ordered.

  [[nodiscard]] bool is_automatic() const {
    return cause == Cause::kCheck || cause == Cause::kQuarantine || cause == Cause::kFault;
  }
};

// A job has failed on a node, for no reason that is known to be its own.
struct Strike {
  JobId submission{};
  Uid user{};
  Instant at;
};

// A node's part in a rolling reboot.
struct Reboot {
  std::string reason;
  std::string by;
  int at_once = 1;
  bool has_turn = false;
  std::optional<std::string> from_boot;  // Once it has been told to.
};

// What stands behind a node of a pool.
struct Machine {
  enum class Phase : std::uint8_t {
    kOff,
    kStarting,  // Until all of its batch have joined.
    kUp,
    kStopping,  // Until its provider no longer lists it.
  };

  std::string pool;
  Phase phase = Phase::kOff;
  std::string id;     // The provider knows it by this. A rented one's is never used twice.
  std::string batch;  // Those that were started together are of use only together.
  Instant ordered;
  std::optional<Instant> created;     // When its provider said so.
  std::optional<Instant> reclaim_at;  // From its cloud's notice.
  std::string note;                   // Why it was started, or is stopping.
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
  std::string mig_fault;            // Why its GPUs are not partitioned on demand until it is resumed.
  std::vector<std::string> waived;  // Checks that an administrator has overruled, until they pass.
  std::vector<Strike> strikes;
  std::optional<Reboot> reboot;
  std::optional<Chore> chore;
  std::optional<Machine> machine;
  Instant cleared;          // Evidence against its GPUs from before this does not count.
  bool is_lost = false;     // Down, and given up on.
  bool is_revoked = false;  // No agent may have its name until it is resumed.

  // Not stored: these follow from the connection and the configuration.
  Presence presence = Presence::kDown;

  Instant since;
  Hardware hardware;
  Labels labels;
  std::vector<std::string> taints;  // In order.
  bool pins_cpus = false;
  GpuSet ailing_gpus;  // They take no new work.
  std::string address;
  std::vector<std::string> warnings;
  std::vector<Outsider> outsiders;

  // Its pool has it off, or is starting or stopping it. So nothing is wrong if it is away.
  [[nodiscard]] bool is_at_rest() const { return machine && machine->phase != Machine::Phase::kUp; }
  [[nodiscard]] bool is_in(Machine::Phase phase) const { return machine && machine->phase == phase; }
};

using NodePtr = std::shared_ptr<const Node>;

[[nodiscard]] Hardware as_declared(Hardware found, const NodeDeclaration& declared);

// Names of nodes, queues and GPU models end up in paths, host lists and variables, so they are plain.
[[nodiscard]] Result<> validate_name(std::string_view what, std::string_view name);
[[nodiscard]] Result<> validate(const NodeDeclaration& declared);

}  // namespace muster
