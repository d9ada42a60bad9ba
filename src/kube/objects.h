#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "kube/demand.h"
#include "model/node.h"

// What matters to a scheduler of each kind of object, besides pods.
namespace muster::kube {

struct NodeInfo {
  std::string version;  // Of its kubelet.
  std::string address;
  Labels labels;
  std::vector<std::string> taints;
  Demand allocatable;
  bool is_ready = false;
  bool is_cordoned = false;

  friend bool operator==(const NodeInfo&, const NodeInfo&) = default;
};

[[nodiscard]] NodeInfo read_node(Json node);
// As an agent would tell of it. `aliases` gives some of its labels a second name.
[[nodiscard]] NodeReport report_of(const NodeInfo& node, const Labels& aliases);

// A PodGroup of any scheduler, or an indexed Job.
struct GroupInfo {
  int size = 1;
  std::map<std::string, int> roles;  // The fewest of each.
  std::string queue;
  std::string within;  // A label of nodes.
  std::string unsupported;
  Labels annotations;   // muster's.
  int succeeded = 0;    // Of a Job, whether or not those pods are still there.
  bool is_new = false;  // Nobody has given it a phase beyond Pending.

  friend bool operator==(const GroupInfo&, const GroupInfo&) = default;
};

[[nodiscard]] GroupInfo read_pod_group(Json group);
[[nodiscard]] GroupInfo read_batch_job(Json job);

struct DisruptionBudget {
  Selector pods;
  std::int64_t allows = 0;
};

[[nodiscard]] DisruptionBudget read_budget(Json budget);

// What a claim asks of a volume, and a volume has.
struct Storage {
  std::string storage_class;
  Bytes size;
  std::vector<std::string> modes;  // In order.
  std::string volume_mode;
};

struct ClaimInfo {
  std::string uid;
  std::string version;
  Storage wants;
  std::optional<Selector> selector;
  std::string volume;
  std::string selected_node;
  bool is_bound = false;
  bool is_a_pods_own = false;  // It was made for an ephemeral volume.
  bool is_leaving = false;
};

struct VolumeInfo {
  std::string version;
  Storage has;
  Labels labels;
  std::vector<Alternatives> nodes;
  std::string claim;  // For which it is kept, as NAMESPACE/NAME.
  std::string claim_uid;
  bool is_available = false;
};

struct StorageClass {
  bool waits_for_a_consumer = false;
  bool provisions = false;
  std::vector<Alternatives> nodes;
};

[[nodiscard]] ClaimInfo read_claim(Json claim);
[[nodiscard]] VolumeInfo read_volume(Json volume);
[[nodiscard]] StorageClass read_storage_class(Json storage_class);

inline constexpr const char* kHostnameLabel = "kubernetes.io/hostname";
inline constexpr const char* kCliqueLabel = "nvidia.com/gpu.clique";
inline constexpr const char* kSelectedNode = "volume.kubernetes.io/selected-node";
inline constexpr std::string_view kOwnPrefix = "muster/";

}  // namespace muster::kube
