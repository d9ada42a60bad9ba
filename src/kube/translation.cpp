#include "kube/translation.h"

#include <fmt/core.h>

#include <algorithm>

#include "format/records.h"
#include "kube/annotations.h"
#include "kube/conventions.h"
#include "kube/gang_rules.h"
#include "kube/namespaces.h"
#include "kube/volumes.h"
#include "model/text.h"

namespace muster::kube {
namespace {

template <class T>
std::string exact(const T& value) {
  return format::to_json(value, format::JsonWriter::Style::kExact);
}

// Other schedulers' words for what muster has fields for.
Result<> add_foreign_fields(const PodInfo& pod, const GroupInfo& gang, Annotated& fields, Draft& draft) {
  const Labels& annotations = pod.wishes->annotations;
  const auto add = [](Labels& to, const char* field, const std::string& value) {
    return !value.empty() && to.emplace(field, value).second;
  };
  add(fields.of_job, "queue", queue_named_by(pod));
  add(fields.of_job, "queue", gang.queue);
  if (value_in(pod.labels, "kai.scheduler/preemptibility") == "non-preemptible")
    add(fields.of_job, "preemptible", "false");
  add(fields.of_group, "within", gang.within);
  add(fields.of_group, "within", value_in(annotations, "kai.scheduler/topology-required-placement"));
  draft.is_within_by_role =
      add(fields.of_group, "within", value_in(annotations, "kueue.x-k8s.io/podset-required-topology"));

  for (const auto& [level, size] :
       {std::pair("kueue.x-k8s.io/podset-slice-required-topology", "kueue.x-k8s.io/podset-slice-size"),
        {"kai.scheduler/segment-topology-required-placement", "kai.scheduler/segment-size"}}) {
    if (!annotations.contains(level)) continue;
    if (!add(fields.of_group, "within", annotations.at(level)))
      return not_implemented("a required topology both for a gang and for its parts");
    if (!add(fields.of_group, "segment", value_in(annotations, size)))
      return fail(ErrorCode::kInvalid, fmt::format("it has the annotation {}, but lacks {}", level, size));
  }
  return {};
}

Result<> add_volumes(const PodInfo& pod, const Mirror& mirror, Draft& draft) {
  const Result<VolumeNeeds> needs = volume_needs_of(pod, mirror);
  MUSTER_TRY(needs);
  PodRules& rules = draft.group.pod_rules;
  rules.nodes.insert(rules.nodes.end(), needs->nodes.begin(), needs->nodes.end());
  rules.stack = !needs->takes_local_volumes;
  for (const std::string& claim : needs->sole_claims) {
    rules.ties.push_back(
        {.pods = {{.key = claim_label(claim), .test = Requirement::Test::kExists}}, .key = kClusterLabel});
  }
  return {};
}

// Gives each group its pods, in the order in which the groups first appear.
void gather(std::span<const Draft> drafts, JobSpec& spec, std::vector<std::vector<const Draft*>>& members) {
  std::map<std::string, std::size_t> known;
  for (const Draft& draft : drafts) {
    const std::string likeness =
        drafts.size() == 1 ? "" : exact(draft.group) + (draft.is_within_by_role ? role_of(*draft.pod) : "");
    const auto [entry, is_new] = known.try_emplace(likeness, members.size());
    if (is_new) {
      spec.groups.push_back(draft.group);
      members.emplace_back();
    }
    members[entry->second].push_back(&draft);
  }
  for (std::size_t at = 0; at < members.size(); ++at) {
    TaskGroup& group = spec.groups[at];
    group.nodes = static_cast<int>(members[at].size());
    group.gpus = group.gpus * *group.nodes;
    const std::string role = role_of(*members[at].front()->pod).substr(0, limits::kNameBytes);
    if (role_of(*members[at].back()->pod) == role &&
        std::ranges::count(spec.groups, role, &TaskGroup::name) == 0)
      group.name = role;
    for (const Draft* draft : members[at]) spec.pods.members.push_back(member_for(*draft));
  }
}

// A level that several groups are to be within is one domain for them all, unless each role has named its
// own.
Result<> join_domains(JobSpec& spec, const std::vector<std::vector<const Draft*>>& members) {
  std::set<std::pair<std::string, std::string>> seen;
  bool is_shared = false;
  for (std::size_t at = 0; at < members.size(); ++at) {
    const Placing& placing = spec.groups[at].placing;
    const Draft& one = *members[at].front();
    if (!placing.within.empty() && !placing.segment)
      is_shared |= !seen.emplace(placing.within, one.is_within_by_role ? role_of(*one.pod) : "").second;
  }
  if (!is_shared) return {};
  // Those that have not asked come along.
  return keep_in_one_domain(spec, seen.begin()->first);
}

Result<Labels> agreed_fields(std::span<const Draft> drafts) {
  Labels all;
  for (const Draft& draft : drafts) {
    for (const auto& [name, value] : draft.job_fields) {
      if (const std::string& first = all.emplace(name, value).first->second; first != value)
        return fail(ErrorCode::kInvalid, fmt::format("the pods of its gang disagree on `{}`: {} or {}", name,
                                                     in_quotes(first), in_quotes(value)));
    }
  }
  return all;
}

// What the pods say by their own fields. Annotations override it.
void add_own_fields(std::span<const Draft> drafts, JobSpec& spec) {
  const PodInfo& first = *drafts.front().pod;
  const GangName gang = gang_of(first);
  spec.name = drafts.size() == 1 ? first.name : gang.name;
  spec.pods.space = first.space;
  spec.pods.gang = gang.title();
  spec.share_nodes = true;
  spec.priority = INT_MAX;
  spec.time = spec.grace = 0s;
  for (const Draft& draft : drafts) {
    const Wishes& wishes = *draft.pod->wishes;
    spec.priority = std::min(spec.priority, wishes.priority);
    spec.grace = std::max(*spec.grace, wishes.grace);
    spec.time = spec.time && wishes.deadline ? std::max(spec.time, wishes.deadline) : std::nullopt;
    spec.pods.never_evicts |= wishes.never_evicts;
  }
}

// `by_class` is the priority that Kubernetes has let the pods have.
Result<> fit_to_queue(JobSpec& spec, const Labels& fields, int by_class, const Policy& policy) {
  const Result<const Queue*> queue = queue_for(policy, spec.pods.space, spec.queue);
  MUSTER_TRY(queue);
  const QueueRules& rules = (*queue)->rules;
  spec.queue = (*queue)->name();
  spec.grace = std::min(spec.stop_grace(), std::max(rules.grace.value_or(0s), rules.max_grace.value_or(1h)));
  if (!fields.contains("time") && spec.time && rules.max_time)
    spec.time = std::min(spec.time, rules.max_time);
  const int highest = rules.max_priority.value_or(by_class);
  if (spec.priority <= highest) return {};
  if (!rules.max_priority) {
    return fail(ErrorCode::kForbidden,
                fmt::format("annotation muster/priority is above the {} of its priority class", by_class),
                "it can be only in a queue that has a max_priority");
  }
  return fail(ErrorCode::kForbidden, fmt::format("its priority is {}, and queue '{}' allows at most {}",
                                                 spec.priority, spec.queue, highest));
}

}  // namespace

Result<Draft> draft_of(const PodInfo& pod, const GroupInfo& gang, const Mirror& mirror,
                       const Policy& policy) {
  const Wishes& wishes = *pod.wishes;
  for (const std::string* what : {&wishes.unsupported, &gang.unsupported}) {
    if (!what->empty()) return not_implemented(*what);
  }
  Draft draft{.pod = &pod,
              .group = {.gpus = as_milli(pod.demand.basic.gpus),
                        .cpus = pod.demand.basic.cpus,
                        .memory = pod.demand.basic.memory,
                        .placing = {.prefer = wishes.prefer, .tolerate = wishes.tolerate},
                        .pod_rules = {.nodes = wishes.nodes, .ties = mirror.ties_of(pod)}}};
  MUSTER_TRY(add_volumes(pod, mirror, draft));

  Result<Annotated> fields = fields_in({&wishes.annotations, &gang.annotations});
  MUSTER_TRY(fields);
  MUSTER_TRY(add_foreign_fields(pod, gang, *fields, draft));
  TaskGroup& group = draft.group;
  MUSTER_TRY(set_fields(fields->of_group, group));
  for (const auto& [name, amount] : group.resources) {
    if (!policy.config().resources.contains(name))
      return fail(ErrorCode::kInvalid,
                  "annotation muster/resources: the cluster as a whole has no " + in_quotes(name),
                  "a node's resources go in the pod's requests");
  }
  group.resources.insert(pod.demand.named.begin(), pod.demand.named.end());
  // A template may serve for pods with GPUs and without.
  if (group.gpus == MilliGpus{0}) {
    group.gpu_type = group.placing.prefer_gpu_type = {};
    group.placing.min_gpu_memory.reset();
  }
  for (std::string* level : {&group.placing.within, &group.placing.spread}) {
    const Result<std::string> known = level->empty() ? "" : level_for(*level, policy);
    MUSTER_TRY(known);
    *level = *known;
  }
  draft.job_fields = std::move(fields->of_job);
  if (JobSpec trial; !draft.job_fields.empty()) MUSTER_TRY(set_fields(draft.job_fields, trial));
  return draft;
}

Pod member_for(const Draft& draft) {
  return {.name = draft.pod->name, .uid = draft.pod->uid, .labels = draft.pod->labels};
}

Result<JobSpec> spec_of(std::span<const Draft> drafts, const Policy& policy) {
  JobSpec spec;
  add_own_fields(drafts, spec);
  const int by_class = spec.priority;
  const Result<Labels> fields = agreed_fields(drafts);
  MUSTER_TRY(fields);
  MUSTER_TRY(set_fields(*fields, spec));
  MUSTER_TRY(fit_to_queue(spec, *fields, by_class, policy));

  std::vector<std::vector<const Draft*>> members;
  gather(drafts, spec, members);
  if (drafts.size() == 1) spec.groups.front().placing.segment.reset();
  MUSTER_TRY(join_domains(spec, members));
  MUSTER_TRY(honour_ties_within(spec, policy));
  spec.pods.digest = fmt::format("{:x}", std::hash<std::string>{}(exact(spec)));
  return spec;
}

bool can_stand_in(const Draft& draft, const TaskGroup& group, const Node& node) {
  const TaskGroup& own = draft.group;
  return own.gpus * group.nodes.value_or(1) == group.gpus && own.cpus == group.cpus &&
         own.memory == group.memory && own.resources == group.resources && own.gpu_type == group.gpu_type &&
         own.pod_rules.ties == group.pod_rules.ties && !node.drain &&
         matches_each(own.pod_rules.nodes, node.labels);
}

}  // namespace muster::kube
