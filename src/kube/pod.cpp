#include "kube/pod.h"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "kube/selectors.h"
#include "model/limits.h"
#include "model/text.h"

namespace muster::kube {
namespace {

constexpr std::string_view kRequired = "requiredDuringSchedulingIgnoredDuringExecution";
constexpr std::string_view kPreferred = "preferredDuringSchedulingIgnoredDuringExecution";

int bounded(Json number, int otherwise, int most) {
  return static_cast<int>(std::clamp<std::int64_t>(number.number().value_or(otherwise), -most, most));
}

// A port is a label that no two pods on a node may share.
void add_host_ports(Json container, PodInfo& pod) {
  constexpr const char* kEveryAddress = "0.0.0.0";
  for (const Json port : container["ports"].items()) {
    if (port["hostPort"].number().value_or(0) <= 0) continue;
    const std::string& protocol = port["protocol"].text();
    const std::string any =
        fmt::format("(host port {}/{})", port["hostPort"].text(), protocol.empty() ? "TCP" : protocol);
    const std::string address = port["hostIP"].text().empty() ? kEveryAddress : port["hostIP"].text();
    const auto on = [&](const std::string& one) { return fmt::format("{} on {}", any, one); };
    pod.labels.insert({{any, ""}, {on(address), ""}});
    // One that has every address shuns all others, and that binds those in turn.
    const Requirement taken{.key = address == kEveryAddress ? any : on(address),
                            .test = Requirement::Test::kExists};
    pod.terms.push_back({.tie = {.pods = {taken}, .key = kNodeNameLabel}, .space_selector = Selector{}});
  }
}

void add_affinity(Json terms, Tie::Kind kind, PodInfo& pod) {
  for (const Json given : terms.items()) {
    Term term{.tie = {.kind = kind,
                      .pods = label_selector(given["labelSelector"]),
                      .key = given["topologyKey"].text()},
              .spaces = given["namespaces"].texts()};
    if (given["namespaceSelector"].is_there())
      term.space_selector = label_selector(given["namespaceSelector"]);
    if (term.spaces.empty() && !term.space_selector) term.spaces = {pod.space};
    pod.terms.push_back(std::move(term));
  }
}

void add_spread(Json constraints, PodInfo& pod) {
  const auto is_hard = [](Json given) { return given["whenUnsatisfiable"].text() != "ScheduleAnyway"; };
  Selector has_all_keys;
  for (const Json given : constraints.items()) {
    if (is_hard(given))
      has_all_keys.push_back({.key = given["topologyKey"].text(), .test = Requirement::Test::kExists});
  }
  for (const Json given : constraints.items()) {
    if (!is_hard(given)) continue;
    Tie tie{.kind = Tie::Kind::kEven,
            .pods = label_selector(given["labelSelector"]),
            .key = given["topologyKey"].text(),
            .max_skew = bounded(given["maxSkew"], 1, limits::kNodes * 1000),
            .min_domains = bounded(given["minDomains"], 1, limits::kNodes)};
    if (given["nodeAffinityPolicy"].text() != "Ignore") tie.among = pod.wishes->nodes;
    if (given["nodeTaintsPolicy"].text() == "Honor") tie.tolerated = pod.wishes->tolerate;
    tie.among.push_back({has_all_keys});
    for (const std::string& key : given["matchLabelKeys"].texts()) {
      if (pod.labels.contains(key)) tie.pods.push_back({.key = key, .values = {pod.labels.at(key)}});
    }
    pod.terms.push_back({.tie = std::move(tie), .spaces = {pod.space}});
  }
}

std::vector<std::string> tolerations_in(Json tolerations) {
  std::vector<std::string> patterns;
  const auto or_any = [](const std::string& part) { return part.empty() ? "*" : part; };
  for (const Json each : tolerations.items()) {
    const std::string& test = each["operator"].text();
    if (!test.empty() && test != "Equal" && test != "Exists") continue;
    patterns.push_back(fmt::format("{}={}:{}", or_any(each["key"].text()),
                                   test == "Exists" ? "*" : each["value"].text(),
                                   or_any(each["effect"].text())));
  }
  return patterns;
}

// Of the terms that only name labels, the one with the most weight.
Labels preference_in(Json terms) {
  std::pair<std::int64_t, Labels> best;
  for (const Json term : terms.items()) {
    const std::span<const format::Value> expressions = term["preference"]["matchExpressions"].items();
    Labels labels;
    for (const Json each : expressions) {
      if (each["operator"].text() == "In" && each["values"].items().size() == 1)
        labels.emplace(each["key"].text(), each["values"].texts().front());
    }
    const std::int64_t weight = term["weight"].number().value_or(0);
    if (labels.size() == expressions.size() && weight > best.first) best = {weight, std::move(labels)};
  }
  return best.second;
}

std::string unsupported_in(Json spec, const Labels& annotations) {
  if (!spec["resourceClaims"].items().empty()) return "device claims (resourceClaims)";
  for (const char* key : {"workloadRef", "schedulingGroup"}) {
    if (spec[key].is_there()) return fmt::format("gangs by spec.{}", key);
  }
  for (const char* key : {"gpu-fraction", "gpu-memory"}) {
    if (annotations.contains(key)) return fmt::format("shares of a GPU for pods (the annotation {})", key);
  }
  // These can be attached to a node only once, by rules of their own.
  for (const Json volume : spec["volumes"].items()) {
    for (const char* kind : {"awsElasticBlockStore", "gcePersistentDisk", "iscsi", "rbd"}) {
      if (volume[kind].is_there()) return fmt::format("inline {} volumes", kind);
    }
  }
  return "";
}

Wishes wishes_in(Json pod) {
  const Json metadata = pod["metadata"];
  const Json spec = pod["spec"];

  const int longest = limits::kDuration / 1s;
  Wishes wishes{.annotations = metadata["annotations"].labels(),
                .created = metadata["creationTimestamp"].time().value_or(Instant{}),
                .priority = bounded(spec["priority"], 0, limits::kPodPriority),
                .never_evicts = spec["preemptionPolicy"].text() == "Never",
                .is_gated = !spec["schedulingGates"].items().empty(),
                .grace = 1s * std::max(bounded(spec["terminationGracePeriodSeconds"], 30, longest), 0),
                .prefer = preference_in(spec["affinity"]["nodeAffinity"][kPreferred]),
                .tolerate = tolerations_in(spec["tolerations"]),
                .owner = metadata["ownerReferences"].where("controller", "true")["uid"].text()};
  wishes.annotations.erase("kubectl.kubernetes.io/last-applied-configuration");
  wishes.unsupported = unsupported_in(spec, wishes.annotations);
  if (spec["activeDeadlineSeconds"].is_there())
    wishes.deadline = 1s * bounded(spec["activeDeadlineSeconds"], 1, longest);
  if (!spec["nodeSelector"].items().empty())
    wishes.nodes.push_back({selector_for(spec["nodeSelector"].labels())});
  if (const Json required = spec["affinity"]["nodeAffinity"][kRequired]; required.is_there())
    wishes.nodes.push_back(node_selector(required["nodeSelectorTerms"]));
  for (const Json volume : spec["volumes"].items()) {
    if (const Json claim = volume["persistentVolumeClaim"]; claim.is_there())
      wishes.claims.push_back(claim["claimName"].text());
    if (volume["ephemeral"].is_there())
      wishes.claims.push_back(metadata["name"].text() + "-" + volume["name"].text());
  }
  const Json owner = metadata["ownerReferences"].where("kind", "Job");
  if (owner["apiVersion"].text() == "batch/v1" &&
      wishes.annotations.contains("batch.kubernetes.io/job-completion-index"))
    wishes.batch_job = owner["name"].text();
  return wishes;
}

// Its time is left at 0 if no container has one.
TaskEnd end_in(Json status) {
  TaskEnd end{.exit_code = 0};
  std::string blamed;
  for (const char* list : {"containerStatuses", "initContainerStatuses"}) {
    for (const Json container : status[list].items()) {
      const Json last = container["state"]["terminated"];
      end.at = std::max(end.at, last["finishedAt"].time().value_or(Instant{}));
      if (!blamed.empty() || status["phase"].text() != "Failed" ||
          bounded(last["exitCode"], 0, INT32_MAX) == 0)
        continue;
      blamed = container["name"].text();
      end.exit_code = bounded(last["exitCode"], 0, INT32_MAX);
      if (last["reason"].text() == "OOMKilled") end.cause = Ending::kOutOfMemory;
    }
  }
  if (status["phase"].text() != "Failed") return end;
  if (blamed.empty()) end.exit_code.reset();
  std::vector<std::string> parts{status["reason"].text(),
                                 status["message"].text().substr(0, limits::kNoteBytes)};
  if (end.cause == Ending::kOutOfMemory)
    parts.push_back(fmt::format("container {} ran out of memory", blamed));
  if (end.cause == Ending::kExited && end.exit_code)
    parts.push_back(fmt::format("container {} exited with code {}", blamed, *end.exit_code));
  std::erase(parts, "");
  end.message = parts.empty() ? "its pod failed" : joined(parts, ": ");
  return end;
}

}  // namespace

bool PodInfo::is_like(const PodInfo& other) const {
  const auto facts = [](const PodInfo& pod) {
    return std::tie(pod.node, pod.labels, pod.demand, pod.terms, pod.is_ready, pod.is_leaving, pod.wishes,
                    pod.is_gone);
  };
  return end.has_value() == other.end.has_value() && facts(*this) == facts(other);
}

std::string claim_label(const std::string& key) { return fmt::format("(claim {})", key); }

PodInfo read_pod(Json pod, std::span<const std::string> scheduler_names) {
  const Json metadata = pod["metadata"];
  const Json spec = pod["spec"];
  const std::string& phase = pod["status"]["phase"].text();
  const Json conditions = pod["status"]["conditions"];
  PodInfo info{.space = metadata["namespace"].text(),
               .name = metadata["name"].text(),
               .uid = metadata["uid"].text(),
               .version = metadata["resourceVersion"].text(),
               .node = spec["nodeName"].text(),
               .labels = metadata["labels"].labels(),
               .demand = effective_request(spec),
               .is_ready = phase == "Running" && conditions.where("type", "Ready")["status"].text() == "True",
               .is_leaving = metadata["deletionTimestamp"].is_there()};
  info.labels[kNamespaceLabel] = info.space;
  if (phase == "Succeeded" || phase == "Failed") info.end = end_in(pod["status"]);
  for (const Json container : spec["containers"].items()) add_host_ports(container, info);
  for (const Json container : spec["initContainers"].items()) {
    if (container["restartPolicy"].text() == "Always") add_host_ports(container, info);
  }
  for (const Json volume : spec["volumes"].items()) {
    if (const Json claim = volume["persistentVolumeClaim"]; claim.is_there())
      info.labels[claim_label(info.space + "/" + claim["claimName"].text())];
  }
  add_affinity(spec["affinity"]["podAntiAffinity"][kRequired], Tie::Kind::kApart, info);
  if (std::ranges::count(scheduler_names, spec["schedulerName"].text()) == 0) return info;

  info.wishes = wishes_in(pod);
  info.told_reason = conditions.where("type", "PodScheduled")["reason"].text();
  info.told_message = conditions.where("type", "PodScheduled")["message"].text();
  add_affinity(spec["affinity"]["podAffinity"][kRequired], Tie::Kind::kNear, info);
  add_spread(spec["topologySpreadConstraints"], info);
  return info;
}

}  // namespace muster::kube
