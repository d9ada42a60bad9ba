#include "kube/objects.h"

#include <fmt/core.h>

#include <algorithm>

#include "format/gpu_model.h"
#include "format/units.h"
#include "kube/selectors.h"
#include "model/limits.h"

namespace muster::kube {
namespace {

int count_in(Json number, int otherwise = 0) {
  return static_cast<int>(std::clamp<std::int64_t>(number.number().value_or(otherwise), 0, INT32_MAX));
}

// With MIG's `single` strategy, the devices are instances: NVIDIA-A100-SXM4-40GB-MIG-1g.5gb.
std::string model_of(const std::string& product) {
  const std::size_t mig = product.find("-MIG-");
  const std::string model = format::gpu_model(product.substr(0, mig));
  return mig == std::string::npos ? model : model + format::lower_case(product.substr(mig));
}

Labels own_annotations(Json object) {
  Labels all = object["metadata"]["annotations"].labels();
  std::erase_if(all, [](const auto& entry) { return !entry.first.starts_with(kOwnPrefix); });
  return all;
}

Storage storage_in(Json object, Json size) {
  const Json spec = object["spec"];
  const Json old_way = object["metadata"]["annotations"]["volume.beta.kubernetes.io/storage-class"];
  Storage storage{.storage_class = (old_way.is_there() ? old_way : spec["storageClassName"]).text(),
                  .size = {parse_amount(size["storage"].text(), 1).value_or(0)},
                  .modes = spec["accessModes"].texts(),
                  .volume_mode = spec["volumeMode"].text()};
  std::ranges::sort(storage.modes);
  return storage;
}

// Volumes from before node affinity say where they are by a label, with __ between several values.
void add_zones(const Labels& labels, std::vector<Alternatives>& nodes) {
  for (const std::string level : {"zone", "region"}) {
    const std::string key = "topology.kubernetes.io/" + level;
    const std::string old_key = "failure-domain.beta.kubernetes.io/" + level;
    const std::string& given = value_in(labels, labels.contains(key) ? key : old_key);
    if (given.empty()) continue;
    std::vector<std::string> values;
    for (const std::string_view part : format::split(given, '_')) {
      if (!part.empty()) values.emplace_back(part);
    }
    const auto absent = [](const std::string& each) {
      return Requirement{.key = each, .test = Requirement::Test::kAbsent};
    };
    nodes.push_back({{{.key = key, .values = values}},
                     {{.key = old_key, .values = values}},
                     {absent(key), absent(old_key)}});
  }
}

}  // namespace

NodeInfo read_node(Json node) {
  const Json status = node["status"];
  NodeInfo info{.version = status["nodeInfo"]["kubeletVersion"].text(),
                .address = status["addresses"].where("type", "InternalIP")["address"].text(),
                .labels = node["metadata"]["labels"].labels(),
                .allocatable = demand_in(status["allocatable"]),
                .is_ready = status["conditions"].where("type", "Ready")["status"].text() == "True",
                .is_cordoned = node["spec"]["unschedulable"].text() == "true"};
  info.labels[kNodeNameLabel] = node["metadata"]["name"].text();
  info.labels[kClusterLabel] = "";
  for (const Json taint : node["spec"]["taints"].items()) {
    const std::string& key = taint["key"].text();
    // These say what its state does. As taints they would make it a node of another kind, and a job that
    // waits for it one that can never run.
    const bool is_its_state = info.is_ready ? info.is_cordoned && key == "node.kubernetes.io/unschedulable"
                                            : key.starts_with("node.kubernetes.io/");
    // Its value is the time, and each would be a new kind of node.
    const std::string value = key == "ToBeDeletedByClusterAutoscaler" ? "" : taint["value"].text();
    if (!is_its_state && taint["effect"].text() != "PreferNoSchedule")
      info.taints.push_back(fmt::format("{}={}:{}", key, value, taint["effect"].text()));
  }
  return info;
}

NodeReport report_of(const NodeInfo& node, const Labels& aliases) {
  const Resources& has = node.allocatable.basic;
  NodeReport report{.agent_id = "kubernetes",
                    .version = node.version,
                    .hardware = {.cpus = std::min(has.cpus, limits::kNodeCpus),
                                 .memory = has.memory,
                                 .gpus = std::min(has.gpus, Gpus{GpuSet::kCapacity}),
                                 .resources = node.allocatable.named,
                                 .runs_pods = true},
                    .labels = node.labels,
                    .taints = node.taints,
                    .address = node.address,
                    .is_cordoned = node.is_cordoned};
  if (has.gpus > Gpus{0}) {
    report.hardware.gpu_type = model_of(value_in(node.labels, "nvidia.com/gpu.product"));
    report.hardware.gpu_memory =
        kMebibyte *
        format::parse_integer(value_in(node.labels, "nvidia.com/gpu.memory"), 0, INT32_MAX).value_or(0);
  }
  if (has.gpus > report.hardware.gpus)
    report.warnings.push_back(
        fmt::format("only {} of its {} GPUs are given out", GpuSet::kCapacity, has.gpus.count));
  Labels all = aliases;
  all.emplace(kFabricLabel, kCliqueLabel);
  for (const auto& [alias, key] : all) {
    if (node.labels.contains(key)) report.labels.emplace(alias, node.labels.at(key));
  }
  return report;
}

GroupInfo read_pod_group(Json group) {
  const Json spec = group["spec"];
  const std::string& phase = group["status"]["phase"].text();
  GroupInfo info{.queue = spec["queue"].text(),
                 .within = spec["topologyConstraint"]["requiredTopologyLevel"].text(),
                 .annotations = own_annotations(group),
                 .is_new = phase.empty() || phase == "Pending"};
  for (const Json role : spec["minTaskMember"].items()) info.roles[role.key()] = count_in(role);
  for (const Json role : spec["subGroups"].items()) {
    info.roles[role["name"].text()] = count_in(role["minMember"]);
    if (role["topologyConstraint"]["requiredTopologyLevel"].is_there())
      info.unsupported = "the topology of subGroups";
    if (role["parent"].is_there()) info.unsupported = "nested subGroups";
  }
  if (spec["networkTopology"].is_there() && spec["networkTopology"]["mode"].text() != "soft")
    info.unsupported = "Volcano's hard networkTopology";
  std::int64_t in_roles = 0;
  for (const auto& [role, fewest] : info.roles) in_roles += fewest;
  info.size = std::max(
      {count_in(spec["minMember"]), static_cast<int>(std::min<std::int64_t>(in_roles, INT32_MAX)), 1});
  return info;
}

// One that runs its indices a few at a time, or lets them fail one by one, is a sweep: its pods don't need
// each other.
GroupInfo read_batch_job(Json job) {
  const int at_once = count_in(job["spec"]["parallelism"], 1);
  const int in_all = count_in(job["spec"]["completions"], 1);
  return {
      .size = at_once < in_all || job["spec"]["backoffLimitPerIndex"].is_there() ? 1 : std::max(in_all, 1),
      .annotations = own_annotations(job),
      .succeeded = count_in(job["status"]["succeeded"])};
}

DisruptionBudget read_budget(Json budget) {
  const bool is_current =
      budget["status"]["observedGeneration"].number() >= budget["metadata"]["generation"].number();
  return {.pods = label_selector(budget["spec"]["selector"]),
          .allows = is_current ? count_in(budget["status"]["disruptionsAllowed"]) : 0};
}

ClaimInfo read_claim(Json claim) {
  const Json metadata = claim["metadata"];
  const Json spec = claim["spec"];
  ClaimInfo info{.uid = metadata["uid"].text(),
                 .version = metadata["resourceVersion"].text(),
                 .wants = storage_in(claim, spec["resources"]["requests"]),
                 .volume = spec["volumeName"].text(),
                 .selected_node = metadata["annotations"][kSelectedNode].text(),
                 .is_leaving = metadata["deletionTimestamp"].is_there()};
  info.is_bound = !info.volume.empty() && claim["status"]["phase"].text() == "Bound";
  info.is_a_pods_own = metadata["ownerReferences"].where("kind", "Pod").is_there();
  if (spec["selector"].is_there()) info.selector = label_selector(spec["selector"]);
  return info;
}

VolumeInfo read_volume(Json volume) {
  const Json spec = volume["spec"];
  VolumeInfo info{.version = volume["metadata"]["resourceVersion"].text(),
                  .has = storage_in(volume, spec["capacity"]),
                  .labels = volume["metadata"]["labels"].labels(),
                  .is_available = volume["status"]["phase"].text() == "Available" &&
                                  !volume["metadata"]["deletionTimestamp"].is_there()};
  if (const Json claim = spec["claimRef"]; claim.is_there()) {
    info.claim = claim["namespace"].text() + "/" + claim["name"].text();
    info.claim_uid = claim["uid"].text();
  }
  if (const Json required = spec["nodeAffinity"]["required"]; required.is_there())
    info.nodes.push_back(node_selector(required["nodeSelectorTerms"]));
  add_zones(info.labels, info.nodes);
  return info;
}

StorageClass read_storage_class(Json storage_class) {
  StorageClass info{
      .waits_for_a_consumer = storage_class["volumeBindingMode"].text() == "WaitForFirstConsumer",
      .provisions = storage_class["provisioner"].text() != "kubernetes.io/no-provisioner"};
  if (const Json allowed = storage_class["allowedTopologies"]; !allowed.items().empty())
    info.nodes.push_back(topology_selector(allowed));
  return info;
}

}  // namespace muster::kube
