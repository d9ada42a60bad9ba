#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "format/records.h"
#include "model/booking.h"
#include "model/node.h"
#include "model/queue_status.h"

// Nodes, queues and the server itself, as the REST API shows them.
namespace muster::api {

enum class NodeState : std::uint8_t {
  kIdle,
  kBusy,
  kDraining,
  kDrained,
  kRecovering,
  kDown,
  kOff,
  kStarting,
  kStopping
};

struct Gpu {
  int index = 0;
  std::string uuid;
  std::string name;
  std::int64_t memory_bytes = 0;
  std::string pci;
  std::optional<int> numa_node;
  std::string fault;
  std::optional<int> utilization;
  std::optional<std::int64_t> memory_used_bytes;
  std::optional<int> temperature;
  std::optional<int> watts;
  int score = GpuHealth::kFullScore;
  std::string nic;
  std::vector<MigInstance> mig_instances;
};

struct Domain {
  std::string level;
  std::string name;
};

struct Node {
  std::string name;
  NodeState state = NodeState::kDown;
  Instant since;
  std::optional<Drain> drain;
  std::optional<Machine> machine;
  std::string address;
  std::string version;
  bool kubernetes = false;
  Labels labels;
  std::vector<std::string> taints;
  std::vector<Domain> domains;
  MilliCpus cpus;
  MilliCpus cpus_allocated;
  std::int64_t memory_bytes = 0;
  std::int64_t memory_allocated_bytes = 0;
  std::vector<NumaNode> numa;
  Gpus gpus;
  MilliGpus gpus_allocated;
  Stranded gpus_stranded;
  ShareLimit share_limit = ShareLimit::kNone;
  std::vector<std::string> mig_profiles;
  bool pins_cpus = false;
  std::string gpu_type;
  std::int64_t gpu_memory_bytes = 0;
  bool gpus_declared = false;
  GpuIslands gpu_links;
  std::vector<Gpu> cards;
  std::vector<GpuHealth> gpu_health;
  std::vector<FailedCheck> failing_checks;
  bool awaits_reboot = false;
  bool is_lost = false;
  Quantities resources;
  std::vector<std::string> node_sets;
  std::vector<JobId> jobs;
  std::vector<std::string> warnings;
};

struct NodePage {
  std::vector<Node> nodes;
  std::optional<std::string> next;
};

struct NodeQuery {
  std::string after;
  int limit = 500;
};

struct DrainRequest {
  std::string reason;
};

struct RebootRequest {
  HostList nodes;
  int at_once = 1;
  std::string reason;
};

struct QueueList {
  std::vector<QueueStatus> queues;
  std::vector<std::string> warnings;
};

struct Reservation {
  Booking booking;
  std::vector<JobId> jobs_in_the_way;
};

struct ReservationList {
  std::vector<Reservation> reservations;
};

struct KubernetesStatus {
  std::string server;
  std::string trouble;
  std::int64_t pods_held = 0;
  std::int64_t bindings = 0;
  std::int64_t evictions = 0;
};

struct Status {
  std::string version;
  std::string address;
  std::string user;
  bool admin = false;
  Role role = Role::kNone;
  Role cluster_role = Role::kNone;
  std::vector<std::string> manages;
  std::string pin;
  std::optional<JobId> job;
  std::string storage_error;
  std::string why_full;
  std::string store;
  std::int64_t epoch = 0;
  std::optional<KubernetesStatus> kubernetes;
};

struct Reloaded {
  std::string file;
  std::vector<std::string> warnings;
};

struct Join {
  std::string server;
  std::string token;
  std::optional<Instant> expires;
};

struct Failure {
  Error error;
};

[[nodiscard]] NodeState state_of(const muster::Node& node, bool busy);
[[nodiscard]] Node view_of(const muster::Node& node, const NodeUse& use, std::span<const TaskId> tasks,
                           std::span<const GpuReading> readings);

}  // namespace muster::api

namespace muster::format {

[[nodiscard]] Names names_of(Tag<api::NodeState>);
[[nodiscard]] const Record& record_of(Tag<api::Node>);
[[nodiscard]] const Record& record_of(Tag<api::NodePage>);
[[nodiscard]] const Record& record_of(Tag<api::NodeQuery>);
[[nodiscard]] const Record& record_of(Tag<api::DrainRequest>);
[[nodiscard]] const Record& record_of(Tag<api::RebootRequest>);
[[nodiscard]] const Record& record_of(Tag<api::QueueList>);
[[nodiscard]] const Record& record_of(Tag<api::Reservation>);
[[nodiscard]] const Record& record_of(Tag<api::ReservationList>);

[[nodiscard]] const Record& record_of(Tag<api::Status>);
[[nodiscard]] const Record& record_of(Tag<api::Reloaded>);
[[nodiscard]] const Record& record_of(Tag<api::Join>);
[[nodiscard]] const Record& record_of(Tag<api::Failure>);

}  // namespace muster::format
