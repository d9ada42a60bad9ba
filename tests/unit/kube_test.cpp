#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "kube/access.h"
#include "kube/objects.h"
#include "kube/pod.h"
#include "model/limits.h"

namespace muster::kube {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

format::Value parsed(std::string_view yaml) { return format::parse_yaml(yaml, "object").value(); }

TEST(Kubernetes, AmountsAreReadInEachFormAndRoundedUp) {
  const std::int64_t most = limits::kSize.count;
  for (const auto& [text, parts, amount] :
       std::initializer_list<std::tuple<const char*, int, std::optional<std::int64_t>>>{
           {"500m", 1000, 500},
           {"0.1", 1000, 100},
           {"100u", 1000, 1},
           {"2", 1000, 2000},
           {"+1.5Gi", 1, 3LL << 29},
           {"129e6", 1, 129'000'000},
           {"129M", 1, 129'000'000},
           {"1k", 1, 1000},
           {"1E", 1, most},
           {"1e-3", 1000, 1},
           {"400m", 1, 1},
           {"0", 1, 0},
           {"9999999999999999999999999Ei", 1000, most},
           {"1.0000000000000000000001", 1, 2},
           {"", 1, {}},
           {"Gi", 1, {}},
           {"1GB", 1, {}},
           {"1.2.3", 1, {}},
           {"-1", 1, {}}})
    EXPECT_EQ(parse_amount(text, parts), amount) << text;
}

TEST(Kubernetes, AnInitContainerCountsWithTheSidecarsBeforeItAndAPodsOwnRequestStandsInstead) {
  const std::string containers = R"(
containers: [{resources: {requests: {cpu: 1, memory: 3Gi, nvidia.com/gpu: 2}}}]
initContainers:
  - {resources: {requests: {cpu: 4}}}
  - {restartPolicy: Always, resources: {requests: {cpu: 2, memory: 1Gi}}}
  - {resources: {requests: {cpu: 3, hugepages-2Mi: 4Mi}}}
overhead: {cpu: 100m}
)";
  const Demand demand = effective_request(parsed(containers));
  EXPECT_EQ(demand.basic, (Resources{.gpus = {2}, .cpus = {5100}, .memory = kGibibyte * 4}));
  EXPECT_EQ(demand.named,
            (Quantities{{"hugepages-2Mi", {.count = 4 << 20, .is_size = true}}, {"pods", {.count = 1000}}}));
  EXPECT_EQ(effective_request(parsed(containers + "resources: {requests: {cpu: 8}}")).basic,
            (Resources{.gpus = {2}, .cpus = {8100}, .memory = kGibibyte * 4}));
}

TEST(Kubernetes, TolerationsMatchByKeyValueAndEffect) {
  const std::vector<std::string> taints =
      read_node(parsed("spec: {taints: [{key: gpu, value: a, effect: NoSchedule}]}")).taints;
  const std::vector<std::string> ours{"muster"};
  for (const auto& [toleration, lets_in] : {std::pair("{operator: Exists}", true),
                                            {"{key: gpu, operator: Exists}", true},
                                            {"{key: gpu, value: a, effect: NoSchedule}", true},
                                            {"{key: gpu}", false},
                                            {"{key: gp, operator: Exists}", false},
                                            {"{key: gpu, value: a, effect: NoExecute}", false},
                                            {"{key: gpu, value: a, operator: Gt}", false}}) {
    const PodInfo pod = read_pod(
        parsed(std::string("spec: {schedulerName: muster, tolerations: [") + toleration + "]}"), ours);
    EXPECT_EQ(tolerates(pod.wishes.value().tolerate, taints), lets_in) << toleration;
  }
}

TEST(Kubernetes, TheGpuOperatorsLabelsGiveTheModelTheMemoryAndTheNvLinkDomain) {
  const NodeReport report = report_of(read_node(parsed(R"(
metadata:
  labels: {nvidia.com/gpu.product: NVIDIA-A100-SXM4-40GB-MIG-1g.5gb, nvidia.com/gpu.memory: 4864, nvidia.com/gpu.clique: c.1}
status: {allocatable: {nvidia.com/gpu: 100}}
)")),
                                      {});
  EXPECT_EQ(report.hardware.gpu_type, "a100-mig-1g.5gb");
  EXPECT_EQ(report.hardware.gpu_memory, kMebibyte * 4864);
  EXPECT_EQ(report.labels.at(kFabricLabel), "c.1");
  EXPECT_THAT(report.warnings, ElementsAre("only 64 of its 100 GPUs are given out"));
}

std::string kubeconfig(const std::string& server, const std::string& context = "b") {
  return "current-context: " + context + R"(
contexts: [{name: a, context: {cluster: other}}, {name: b, context: {cluster: c, user: u, namespace: lab}}]
users: [{name: u, user: {tokenFile: secrets/token, client-key-data: "a2V5"}}]
clusters: [{name: c, cluster: {server: ")" +
         server + "\"}}]\n";
}

TEST(Kubernetes, AKubeconfigsCurrentContextCountsAndItsPathsStartAtItsFolder) {
  const Access access =
      parse_kubeconfig(kubeconfig("https://rancher.example.org/k8s/c-1/"), "/etc/kube/config").value();
  EXPECT_EQ(std::tie(access.host, access.port, access.prefix, access.space),
            std::tuple("rancher.example.org", 443, "/k8s/c-1", "lab"));
  EXPECT_EQ(access.token.file, "/etc/kube/secrets/token");
  EXPECT_EQ(access.key.text, "key");
  EXPECT_EQ(parse_kubeconfig(kubeconfig("[::1]:6443"), "/config").value().port, 6443);
  EXPECT_THAT(parse_kubeconfig(kubeconfig("x", "a"), "/config").error().message,
              HasSubstr("/config: it has no cluster 'other'"));
  EXPECT_FALSE(parse_kubeconfig(kubeconfig("http://api.example.org"), "/config"))
      << "its token would travel in the clear";
}

}  // namespace
}  // namespace muster::kube
