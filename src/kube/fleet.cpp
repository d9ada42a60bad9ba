#include "kube/fleet.h"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "os/log.h"

namespace muster::kube {
namespace {

constexpr Duration kLookAgainAfter = 2s;

Demand demand_of(const Task& task, const TaskGroup& group) {
  return {.basic = task.resources(), .named = group.resources};
}

// On one node.
bool shuns(const PodInfo& one, const PodInfo& other, const Labels& node, const Mirror& mirror) {
  return std::ranges::any_of(mirror.ties_of(one), [&](const Tie& tie) {
    return tie.kind == Tie::Kind::kApart && node.contains(tie.key) && matches(tie.pods, other.labels);
  });
}

}  // namespace

void Fleet::note_all() {
  for (const std::string& name : scene_.mirror.nodes | std::views::keys) agenda_.add(name);
  for (const NodePtr& node : scene_.host.cluster().all_nodes()) {
    if (node->hardware.runs_pods) agenda_.add(node->name);
  }
}

void Fleet::lose_touch(Instant now) const {
  for (const NodePtr& node : scene_.host.cluster().all_nodes()) {
    if (node->hardware.runs_pods) scene_.host.change().node_disconnected(node->name, now);
  }
}

Instant Fleet::work(Instant now) {
  while (const std::optional<std::string> name = agenda_.take(now)) {
    const NodeInfo* info = find_in(scene_.mirror.nodes, *name);
    const NodePtr known = scene_.host.cluster().find_node(*name);
    const bool is_an_agents = known && !known->hardware.runs_pods && !known->report.agent_id.empty();
    if (info == nullptr) {
      if (known && known->hardware.runs_pods) remove(*name, now);
    } else if (is_an_agents) {
      if (taken_.insert(*name).second)
        os::warn(
            "Kubernetes' node {0} gets no pods, since an agent has that name; `muster node remove {0}` frees "
            "it",
            *name);
      agenda_.add(*name, now + kLookAgainAfter);
    } else {
      update(*name, *info, now);
    }
  }
  return agenda_.next();
}

void Fleet::update(const std::string& name, const NodeInfo& info, Instant now) {
  control::Cluster& cluster = scene_.host.change();
  // What has become of them is for the launcher to find out.
  std::vector<control::TaskStatus> live;
  for (const TaskId& task : cluster.tasks_on(name)) {
    if (!cluster.find(task.job)->find_task(task)->end) live.push_back({.task = task});
  }
  cluster.node_connected(name, report_of(info, cluster.config().kubernetes.labels), live, now);
  if (!info.is_ready) cluster.node_disconnected(name, now);
  scene_.mirror.news.occupancy.insert(name);
}

void Fleet::remove(const std::string& name, Instant now) {
  control::Cluster& cluster = scene_.host.change();
  if (!cluster.find_node(name)->is_lost) cluster.node_failed(name, now);
  // A gang that had a pod there is on its record until all of that has ended.
  if (!cluster.remove_node(name, {.admin = true}, now) && !cluster.tasks_on(name).empty())
    agenda_.add(name, now + kLookAgainAfter);
}

void Fleet::count_outsiders(const std::string& node, Instant now) const {
  const NodePtr known = scene_.host.cluster().find_node(node);
  if (!known || !known->hardware.runs_pods) return;
  std::vector<Outsider> outsiders;
  for (const std::string& uid : scene_.mirror.pods_on(node)) {
    const PodInfo& pod = *scene_.mirror.find_pod(uid);
    const Task* task = scene_.task_of(uid);
    if (task == nullptr || task->node != node) {
      std::vector<Tie> ties = scene_.mirror.ties_of(pod);
      outsiders.push_back({.basic = pod.demand.basic,
                           .resources = pod.demand.named,
                           .labels = pod.labels,
                           .ties = std::move(ties)});
      continue;
    }
    // It may have been resized in place.
    const Demand given = demand_of(*task, scene_.job_of(uid)->spec->groups[task->group]);
    if (const Demand more = given == pod.demand ? Demand{} : pod.demand.beyond(given); !more.empty())
      outsiders.push_back({.basic = more.basic, .resources = more.named});
  }
  if (outsiders != known->outsiders) scene_.host.change().set_outsiders(node, std::move(outsiders), now);
}

Result<> check_node_takes(const PodInfo& pod, const std::string& node, const Scene& scene) {
  const Mirror& mirror = scene.mirror;
  const auto refusal = [&](std::string_view what) {
    return fail(ErrorCode::kUnavailable, fmt::format("{} {}", node, what));
  };
  const NodeInfo* info = find_in(mirror.nodes, node);
  const NodePtr known = scene.host.cluster().find_node(node);  // With the labels that muster adds.
  if (!known || info == nullptr || !info->is_ready || info->is_cordoned)
    return refusal("no longer takes pods");
  if (!matches_each(pod.wishes->nodes, known->labels) || !tolerates(pod.wishes->tolerate, info->taints))
    return refusal("has had its labels or taints changed");

  Resources basic = pod.demand.basic;
  Quantities named = pod.demand.named;
  for (const std::string& uid : mirror.pods_on(node)) {
    if (uid == pod.uid) continue;
    const PodInfo& neighbour = *mirror.find_pod(uid);
    if (shuns(pod, neighbour, known->labels, mirror) || shuns(neighbour, pod, known->labels, mirror))
      return refusal("has been given a pod that it must be apart from");
    const Demand& other = neighbour.demand;
    basic = basic + other.basic;
    for (auto& [name, amount] : named)
      amount.count += other.named.contains(name) ? other.named.at(name).count : 0;
  }
  // A shortage of what it does not ask for is no obstacle.
  const Demand over = Demand{.basic = basic, .named = std::move(named)}.beyond(info->allocatable);
  const Resources& own = pod.demand.basic;
  if (!over.named.empty() || std::min(over.basic.gpus, own.gpus) > Gpus{0} ||
      std::min(over.basic.cpus, own.cpus) > MilliCpus{0} ||
      std::min(over.basic.memory, own.memory) > Bytes{0})
    return refusal("has lost the room to another pod");
  return {};
}

}  // namespace muster::kube
