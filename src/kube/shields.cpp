#include "kube/shields.h"

#include <algorithm>

namespace muster::kube {

void Shields::note_namespace(const std::string& space) {
  for (const JobId job : scene_.roster.jobs_in(space)) agenda_.add(job);
}

bool Shields::lets_go(const Job& job, Instant now) {
  if (going_.contains(job.id)) return true;
  if (is_protected(job)) {
    spare(job.id, /*has_evicted=*/false, now);
    return false;
  }
  going_.insert(job.id);
  return true;
}

void Shields::spare(JobId job, bool has_evicted, Instant now) {
  constexpr Duration kLeftAloneFor = 15s;
  const Job* known = scene_.host.cluster().find(job);
  if (known == nullptr || known->live_attempt() == nullptr || !scene_.host.is_writable()) return;
  if (!has_evicted && is_whole(*known)) scene_.host.change().reprieve(job, now);
  scene_.host.change().shield(job, true, now);
  going_.erase(job);
  agenda_.add(job, spared_until_[job] = now + kLeftAloneFor);
}

// As the Eviction API has it: only a pod that is ready counts, and one under two budgets can never go.
bool Shields::take(const Job& job, Taken& taken) const {
  const std::map<std::string, DisruptionBudget>& budgets = scene_.mirror.budgets;
  const std::string prefix = job.spec->pods.space + "/";
  const auto first = budgets.lower_bound(prefix);
  bool is_allowed = true;
  for (const Pod& member : job.spec->pods.members) {
    const PodInfo* pod = scene_.mirror.find_pod(member.uid);
    if (pod == nullptr || !pod->is_ready || pod->is_leaving || pod->is_gone) continue;
    int covering = 0;
    for (auto budget = first; budget != budgets.end() && budget->first.starts_with(prefix); ++budget) {
      if (matches(budget->second.pods, pod->labels))
        is_allowed &= ++taken[&budget->second] <= budget->second.allows && ++covering == 1;
    }
  }
  return is_allowed;
}

bool Shields::is_protected(const Job& job) const {
  Taken taken;
  if (!take(job, taken)) return true;
  if (taken.empty()) return false;
  taken.clear();
  for (const JobId id : going_) {
    if (const Job* other = scene_.host.cluster().find(id); other != nullptr && id != job.id)
      take(*other, taken);
  }
  return !take(job, taken);
}

bool Shields::is_whole(const Job& job) const {
  return std::ranges::none_of(
      job.spec->pods.members, [&, task = job.attempts.back().tasks.begin()](const Pod& member) mutable {
        const PodInfo* pod = scene_.mirror.find_pod(member.uid);
        return !task++->is_freed && (pod == nullptr || pod->is_leaving || pod->is_over());
      });
}

Instant Shields::work(Instant now) {
  std::erase_if(spared_until_, [&](const auto& entry) { return entry.second <= now; });
  while (const std::optional<JobId> id = agenda_.take(now)) {
    const Job* job = scene_.host.cluster().find(*id);
    const Attempt* attempt = job == nullptr ? nullptr : job->live_attempt();
    if (attempt == nullptr) going_.erase(*id);
    if (attempt == nullptr || going_.contains(*id) || spared_until_.contains(*id)) continue;
    const bool must_stay = is_protected(*job);
    if (must_stay == attempt->is_shielded) continue;
    // A victim whose turn has not come yet is simply none.
    if (must_stay && is_whole(*job)) scene_.host.change().reprieve(*id, now);
    scene_.host.change().shield(*id, must_stay, now);
  }
  return agenda_.next();
}

}  // namespace muster::kube
