#include "kube/scene.h"

#include <fmt/core.h>

#include "kube/conventions.h"
#include "os/clock.h"

namespace muster::kube {
namespace {

void let_go(const std::vector<std::string>& pods, Mirror& mirror) {
  for (const std::string& uid : pods) {
    mirror.assume(uid, "");
    mirror.forget_if_gone(uid);
    mirror.news.pods.insert(uid);
    if (const PodInfo* pod = mirror.find_pod(uid); pod != nullptr && pod->holds_room())
      mirror.news.occupancy.insert(pod->node);
  }
}

}  // namespace

std::string party_of(const Pods& pods) {
  return pods.gang.empty() ? pods.members.front().uid : gang_key(pods.space, pods.gang);
}

const std::string& party_of(const PodInfo& pod) { return pod.gang.empty() ? pod.uid : pod.gang; }

std::vector<std::string> Roster::enter(const Job& job) {
  std::vector<std::string> left_out = leave(job.id);
  const Pods& pods = job.spec->pods;
  jobs_[job.id] = job.spec;
  of_party_[party_of(pods)].insert(job.id);
  of_space_[pods.space].insert(job.id);
  for (int rank = 0; const Pod& pod : pods.members) memberships_[pod.uid] = {.job = job.id, .rank = rank++};
  std::erase_if(left_out, [&](const std::string& uid) { return memberships_.contains(uid); });
  return left_out;
}

std::vector<std::string> Roster::leave(JobId job) {
  const auto entry = jobs_.extract(job);
  if (!entry) return {};
  const Pods& pods = entry.mapped()->pods;
  for (const auto& [index, key] : {std::pair(&of_party_, party_of(pods)), {&of_space_, pods.space}}) {
    index->at(key).erase(job);
    if (index->at(key).empty()) index->erase(key);
  }
  std::vector<std::string> left_out;
  for (const Pod& pod : pods.members) {
    const Membership* place = membership_of(pod.uid);
    if (place == nullptr || place->job != job) continue;
    memberships_.erase(pod.uid);
    left_out.push_back(pod.uid);
  }
  return left_out;
}

std::set<JobId> Roster::jobs_of(const std::string& party) const {
  return of_party_.contains(party) ? of_party_.at(party) : std::set<JobId>();
}

std::set<JobId> Roster::jobs_in(const std::string& space) const {
  return of_space_.contains(space) ? of_space_.at(space) : std::set<JobId>();
}

void Scene::excuse(const std::string& uid, Excuse why) {
  Excuse& known = excuses[uid];
  if (known.text != why.text) to_be_told.insert(uid);
  known = std::move(why);
}

const Job* Scene::job_of(const std::string& uid) const {
  const Roster::Membership* place = roster.membership_of(uid);
  const Job* job = place == nullptr ? nullptr : host.cluster().find(place->job);
  return job == nullptr || job->ended() ? nullptr : job;
}

const Task* Scene::task_of(const std::string& uid) const {
  const Job* job = job_of(uid);
  if (job == nullptr || job->live_attempt() == nullptr) return nullptr;
  const Task& task = job->live_attempt()->tasks[roster.membership_of(uid)->rank];
  return task.end ? nullptr : &task;
}

bool Scene::stands(const PodInfo& pod) const {
  if (pod.is_leaving || pod.is_over()) return false;
  if (task_of(pod.uid) == nullptr) return pod.holds_room();
  const Attempt& attempt = *job_of(pod.uid)->live_attempt();
  return !attempt.stop || attempt.is_shielded;
}

HeadCount Scene::count_heads(const std::string& gang) const {
  HeadCount count;
  std::vector<const PodInfo*> done;
  std::set<std::string> owners;  // Of those that have their work before them.
  bool has_latecomers = false;
  for (const std::string& uid : mirror.pods_of(gang)) {
    const PodInfo& pod = *mirror.find_pod(uid);
    if (pod.end && pod.end->succeeded() && !pod.is_leaving) done.push_back(&pod);
    if (!pod.end && !pod.wishes->owner.empty()) owners.insert(pod.wishes->owner);
    const Job* job = job_of(uid);
    has_latecomers |= !pod.end && job != nullptr && job->spec->pods.members.size() == 1;
    if (!stands(pod)) continue;
    ++count.standing;
    count.is_starting |= pod.node.empty();
    if (!pod.node.empty()) count.a_node = pod.node;
  }
  // Those of an earlier run may still lie about, under the same name.
  count.succeeded = static_cast<int>(std::ranges::count_if(done, [&](const PodInfo* pod) {
    return has_latecomers || job_of(pod->uid) != nullptr || owners.contains(pod->wishes->owner);
  }));
  if (const GroupInfo* group = find_in(mirror.groups, gang))
    count.succeeded = std::max(count.succeeded, group->succeeded);
  return count;
}

Result<GroupInfo> Scene::terms_of(const PodInfo& pod) const {
  const GangName gang = gang_of(pod);
  const GroupInfo* group = find_in(mirror.groups, pod.gang);
  const Result<std::optional<int>> size = size_named_by(pod, group);
  MUSTER_TRY(size);
  if (group == nullptr && gang.has_an_object())
    return fail(ErrorCode::kNotFound,
                fmt::format("it belongs to the {}, which does not exist in its namespace", gang.title()));
  GroupInfo terms = group == nullptr ? GroupInfo{} : *group;
  if (*size) {
    terms.size = **size;
    terms.roles.clear();
  }
  return terms;
}

void Scene::cancel(JobId job, std::string why) const {
  const control::Actor actor{.user = {.uid = kPodsUid, .name = std::move(why)}, .admin = true};
  std::ignore = host.change().cancel({.id = job}, actor, {}, os::now());
}

void Scene::enter(const Job& job) { let_go(roster.enter(job), mirror); }

void Scene::release(JobId job) { let_go(roster.leave(job), mirror); }

}  // namespace muster::kube
