#include "kube/shields.h"

namespace muster::kube {

void Shields::note_namespace(const std::string& space) {
  for (const JobId job : scene_.roster.jobs_in(space)) agenda_.add(job);
}

void Shields::spare(JobId job, Instant now) {
  constexpr Duration kLeftAloneFor = 10s;
  const Job* known = scene_.host.cluster().find(job);
  if (known == nullptr || known->live_attempt() == nullptr || !scene_.host.is_writable()) return;
  scene_.host.change().reprieve(job, now);
  agenda_.add(job, spared_until_[job] = now + kLeftAloneFor);
}

// As the Eviction API has it: a pod that has yet to run is free to go, and one under two budgets never is.
bool Shields::is_protected(const Job& job) const {
  const std::map<std::string, DisruptionBudget>& budgets = scene_.mirror.budgets;
  const std::string prefix = job.spec->pods.space + "/";
  const auto first = budgets.lower_bound(prefix);
  std::map<const DisruptionBudget*, std::int64_t> taken;
  for (const Pod& member : job.spec->pods.members) {
    const PodInfo* pod = scene_.mirror.find_pod(member.uid);
    if (pod == nullptr || !pod->is_running || pod->is_leaving || pod->is_gone) continue;
    int covering = 0;
    for (auto budget = first; budget != budgets.end() && budget->first.starts_with(prefix); ++budget) {
      if (matches(budget->second.pods, pod->labels) &&
          (++covering > 1 || ++taken[&budget->second] > budget->second.allows))
        return true;
    }
  }
  return false;
}

Instant Shields::work(Instant now) {
  std::erase_if(spared_until_, [&](const auto& entry) { return entry.second <= now; });
  while (const std::optional<JobId> id = agenda_.take(now)) {
    const Job* job = scene_.host.cluster().find(*id);
    const Attempt* attempt = job == nullptr ? nullptr : job->live_attempt();
    if (attempt == nullptr || attempt->stop || spared_until_.contains(*id)) continue;
    if (is_protected(*job) != attempt->is_shielded)
      scene_.host.change().shield(*id, !attempt->is_shielded, now);
  }
  return agenda_.next();
}

}  // namespace muster::kube
