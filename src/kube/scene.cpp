#include "kube/scene.h"

#include <fmt/core.h>

#include "kube/conventions.h"
#include "os/clock.h"

namespace muster::kube {

std::string party_of(const Pods& pods) {
  return pods.gang.empty() ? pods.members.front().uid : gang_key(pods.space, pods.gang);
}

const std::string& party_of(const PodInfo& pod) { return pod.gang.empty() ? pod.uid : pod.gang; }

void Roster::enter(const Job& job) {
  leave(job.id);
  const Pods& pods = job.spec->pods;
  jobs_[job.id] = job.spec;
  of_party_[party_of(pods)].insert(job.id);
  of_space_[pods.space].insert(job.id);
  for (int rank = 0; const Pod& pod : pods.members) seats_[pod.uid] = {.job = job.id, .rank = rank++};
}

std::vector<std::string> Roster::leave(JobId job) {
  const auto entry = jobs_.extract(job);
  if (!entry) return {};
  const Pods& pods = entry.mapped()->pods;
  for (const auto& [index, key] : {std::pair(&of_party_, party_of(pods)), {&of_space_, pods.space}}) {
    index->at(key).erase(job);
    if (index->at(key).empty()) index->erase(key);
  }
  std::vector<std::string> unseated;
  for (const Pod& pod : pods.members) {
    const Seat* seat = seat_of(pod.uid);
    if (seat == nullptr || seat->job != job) continue;
    seats_.erase(pod.uid);
    unseated.push_back(pod.uid);
  }
  return unseated;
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
  const Roster::Seat* seat = roster.seat_of(uid);
  const Job* job = seat == nullptr ? nullptr : host.cluster().find(seat->job);
  return job == nullptr || job->ended() ? nullptr : job;
}

const Task* Scene::task_of(const std::string& uid) const {
  const Job* job = job_of(uid);
  if (job == nullptr || job->live_attempt() == nullptr) return nullptr;
  const Task& task = job->live_attempt()->tasks[roster.seat_of(uid)->rank];
  return task.end ? nullptr : &task;
}

HeadCount Scene::count_heads(const std::string& gang) const {
  HeadCount count;
  for (const std::string& uid : mirror.pods_of(gang)) {
    const PodInfo& pod = *mirror.find_pod(uid);
    if (pod.is_leaving) continue;
    if (pod.end && pod.end->succeeded()) ++count.succeeded;
    const Task* task = task_of(uid);
    const bool stands = task == nullptr ? pod.holds_room() : !pod.end && !job_of(uid)->live_attempt()->stop;
    if (!stands) continue;
    ++count.standing;
    count.a_node = task == nullptr ? pod.node : task->node;
  }
  // Those of an earlier round may still lie about, under the same name.
  if (count.standing == 0) count.succeeded = 0;
  if (const GroupInfo* group = find_in(mirror.groups, gang))
    count.succeeded = std::max(count.succeeded, group->succeeded);
  return count;
}

Result<GroupInfo> Scene::terms_of(const PodInfo& pod) const {
  const GangName gang = gang_of(pod);
  const Result<std::optional<int>> size = size_named_by(pod);
  MUSTER_TRY(size);
  const GroupInfo* group = find_in(mirror.groups, pod.gang);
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

void Scene::release(JobId job) {
  for (const std::string& uid : roster.leave(job)) {
    mirror.assume(uid, "");
    mirror.forget_if_gone(uid);
    mirror.news.pods.insert(uid);
    if (const PodInfo* pod = mirror.find_pod(uid); pod != nullptr && pod->holds_room())
      mirror.news.occupancy.insert(pod->node);
  }
}

}  // namespace muster::kube
