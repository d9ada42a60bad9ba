#include "model/spec_pool.h"

#include <utility>

#include "model/digest.h"
#include "model/prefetch.h"

namespace muster {
namespace {

// Specs that differ only in other fields take turns in one place, and are shared less.
std::uint64_t hash_of(const JobSpec& spec, Uid owner) {
  const TaskGroup& group = spec.groups.front();
  Digest digest;
  digest.add(owner).add(spec.name).add(spec.queue).add(spec.directory).add(spec.priority);
  digest.add(spec.time.value_or(0s).count()).add(spec.checkpoint.value_or(0s).count());
  digest.add(group.script).add(group.placing.within).add(group.nodes.value_or(0)).add(group.gpus.count);
  digest.add(group.cpus.value_or(MilliCpus{}).count).add(group.memory.value_or(Bytes{}).count);
  if (!group.command.words.empty()) digest.add(group.command.words.front());
  return digest.value();
}

// An array has its spec to itself anyway. The scheduler tells jobs with inputs apart by theirs.
bool is_worth_sharing(const JobSpec& spec) {
  return !spec.array && !spec.is_of_pods() && spec.staging.inputs.empty();
}

}  // namespace

void SpecPool::give(Job& job, JobSpec spec) {
  constexpr std::size_t kFew = 1024;
  Last& last = of_user_[job.owner.uid];
  spec.env.share_with(last.env);
  job.owner.groups.share_with(last.groups);
  job.words = is_worth_sharing(spec) ? OwnWords::take_from(spec) : OwnWords();
  if (job.words.empty()) {
    job.spec = std::make_shared<const JobSpec>(std::move(spec));
    return;
  }
  if (latest_.size() >= tidy_at_) {
    std::erase_if(latest_, [](const auto& entry) { return entry.second.expired(); });
    tidy_at_ = (2 * latest_.size()) + kFew;
  }
  std::weak_ptr<const JobSpec>& latest = latest_[hash_of(spec, job.owner.uid)];
  job.spec = latest.lock();
  prefetch(job.spec.get());
  if (job.spec) prefetch(job.spec->groups.data());
  if (job.spec && *job.spec == spec) return;
  latest = job.spec = std::make_shared<const JobSpec>(std::move(spec));
}

}  // namespace muster
