#include "kube/departures.h"

#include <fmt/core.h>

#include <algorithm>

#include "kube/conventions.h"
#include "model/text.h"

namespace muster::kube {
namespace {

class Departures {
 public:
  Departures(Scene& scene, const Job& job, Launch& launch, Instant now)
      : scene_(scene), job_(job), attempt_(job.attempts.back()), launch_(launch), now_(now) {}

  Instant report() {
    for (int rank = 0; rank < std::ssize(attempt_.tasks); ++rank) {
      const std::optional<TaskEnd>& end = attempt_.tasks[rank].end;
      has_succeeded_ |= end && end->succeeded();
      if (!end) look_at(rank);
    }
    if (vacant_.empty()) return Instant::max();
    if (staying_ == nullptr) {
      end_all();
      return Instant::max();
    }
    std::vector<const PodInfo*> spares = spare_pods();
    // A controller that scales its gang down lowers the size.
    const bool has_shrunk =
        staying_count_ >= scene_.terms_of(*staying_).value_or(GroupInfo{.size = INT_MAX}).size;
    Instant next = Instant::max();
    for (auto& [rank, end] : vacant_) {
      std::optional<Instant>& since = launch_.members[rank].vacant_since;
      since = since.value_or(now_);
      const Instant due = *since + scene_.host.cluster().config().kubernetes.replace_within;
      const bool has_an_heir = pod_of(rank) != nullptr && pod_of(rank)->waits();
      if (!has_an_heir && (has_shrunk || take_spare(spares, rank))) {
        end.cause = Ending::kReplaced;
      } else if (now_ < due || launch_.members[rank].is_asking) {
        next = std::min(next, std::max(due, now_ + 1s));
        continue;
      }
      end_task(scene_, job_, rank, std::move(end), now_);
    }
    return next;
  }

 private:
  [[nodiscard]] const PodInfo* pod_of(int rank) const {
    return scene_.mirror.find_pod(job_.spec->pods.members[rank].uid);
  }

  // Those of its gang that run outside the job, less one for each pod that has been replaced so already.
  [[nodiscard]] std::vector<const PodInfo*> spare_pods() const {
    std::vector<const PodInfo*> spares;
    for (const std::string& uid : scene_.mirror.pods_of(staying_->gang)) {
      const PodInfo& pod = *scene_.mirror.find_pod(uid);
      const Job* its = scene_.job_of(uid);
      if ((its == nullptr || its->id != job_.id) && !pod.node.empty() && scene_.stands(pod))
        spares.push_back(&pod);
    }
    for (int rank = 0; rank < std::ssize(attempt_.tasks); ++rank) {
      const std::optional<TaskEnd>& end = attempt_.tasks[rank].end;
      if (end && end->cause == Ending::kReplaced) take_spare(spares, rank);
    }
    return spares;
  }

  // A worker is no stand-in for a head. Without roles, one is that has the same size or was made since.
  bool take_spare(std::vector<const PodInfo*>& spares, int rank) const {
    const Task& task = attempt_.tasks[rank];
    const PodInfo* gone = pod_of(rank);
    const std::string& role =
        gone != nullptr && gone->wishes ? role_of(*gone) : job_.spec->groups[task.group].name;
    const auto spare = std::ranges::find_if(spares, [&](const PodInfo* pod) {
      return role_of(*pod) == role && (!role.empty() || pod->demand.basic == task.resources() ||
                                       pod->wishes->created > attempt_.start);
    });
    if (spare == spares.end()) return false;
    spares.erase(spare);
    return true;
  }

  // Nothing while it is there, and may stay.
  [[nodiscard]] std::optional<TaskEnd> end_of(int rank) const {
    const PodInfo* pod = pod_of(rank);
    const std::string& name = attempt_.tasks[rank].node;
    if (pod != nullptr && pod->end && !pod->is_leaving) return pod->end;
    if (pod == nullptr || pod->is_over()) {
      TaskEnd end = pod == nullptr ? TaskEnd{} : pod->end.value_or(TaskEnd{});
      // Deleting a pod that has ended changes nothing about how it did.
      if (pod != nullptr && pod->end && pod->had_ended_before) return end;
      end.cause = Ending::kStopped;
      end.message = "its pod was deleted";
      return end;
    }
    // No kubelet will ever confirm it.
    const NodeInfo* node = find_in(scene_.mirror.nodes, name);
    if (pod->is_leaving && !pod->node.empty() && node != nullptr && !node->is_ready)
      return TaskEnd{.cause = Ending::kLost,
                     .message = fmt::format("its pod was deleted from {}, which is not ready", name)};
    if (!pod->node.empty() && pod->node != name)
      return TaskEnd{.cause = Ending::kNotStarted,
                     .message = fmt::format("another scheduler bound its pod to {}", pod->node)};
    if (pod->node.empty() && pod->is_leaving)
      return TaskEnd{.cause = Ending::kStopped, .message = "its pod was deleted"};
    return std::nullopt;
  }

  void look_at(int rank) {
    Launch::Member& member = launch_.members[rank];
    std::optional<TaskEnd> end = end_of(rank);
    if (!end) {
      const PodInfo& pod = *pod_of(rank);
      if (member.was_bound) member.vacant_since.reset();
      if (member.vacant_since) {
        vacant_.emplace_back(rank,
                             TaskEnd{.cause = Ending::kNotStarted,
                                     .message = "the pod that was to replace its own could not be bound"});
      } else if (!pod.is_leaving && pod.wishes) {
        staying_ = &pod;
        ++staying_count_;
      }
    } else if (attempt_.stop || end->succeeded()) {
      has_succeeded_ |= end->succeeded();
      end_task(scene_, job_, rank, std::move(*end), now_);
    } else if (!launch_.is_whole) {
      launch_.failure = fmt::format("pod {} left before all were bound: {}",
                                    job_.spec->pods.members[rank].name, end->message);
    } else {
      vacant_.emplace_back(rank, std::move(*end));
    }
  }

  // Nothing of the gang is staying, so its controller has given it up, or has cleared up after its success.
  void end_all() {
    const auto was_deleted = [](const auto& entry) { return entry.second.cause == Ending::kStopped; };
    std::ranges::sort(vacant_, {},
                      [&](const auto& entry) { return std::pair(was_deleted(entry), entry.first); });
    const bool has_failed = !was_deleted(vacant_.front());
    if (!has_failed && !has_succeeded_)
      scene_.cancel(job_.id, fmt::format("Kubernetes: its {} deleted",
                                         attempt_.tasks.size() == 1 ? "pod was" : "pods were"));
    for (auto& [rank, end] : vacant_) {
      if (!has_failed && has_succeeded_) end.cause = Ending::kReplaced;
      end_task(scene_, job_, rank, std::move(end), now_);
    }
  }

  Scene& scene_;
  const Job& job_;
  const Attempt& attempt_;
  Launch& launch_;
  Instant now_;
  std::vector<std::pair<int, TaskEnd>> vacant_;
  const PodInfo* staying_ = nullptr;
  int staying_count_ = 0;
  bool has_succeeded_ = false;
};

}  // namespace

Instant report_departures(Scene& scene, const Job& job, Launch& launch, Instant now) {
  return Departures(scene, job, launch, now).report();
}

void end_task(Scene& scene, const Job& job, int rank, TaskEnd end, Instant now) {
  const std::string& node = job.attempts.back().tasks[rank].node;
  // A container's time has whole seconds and another machine's clock, so it counts only if we hear of it
  // late.
  if (end.at == Instant{} || end.at > now - 5s) end.at = now;
  scene.host.change().task_ended(
      node, {.job = job.id, .attempt = static_cast<int>(job.attempts.size()), .rank = rank}, std::move(end),
      now);
  scene.mirror.news.occupancy.insert(node);
}

}  // namespace muster::kube
