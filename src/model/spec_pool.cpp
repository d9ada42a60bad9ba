#include "model/spec_pool.h"

#include <functional>
#include <string_view>
#include <utility>

namespace muster {
namespace {

// Specs that differ only in other fields take turns in one place, and are shared less.
std::uint64_t hash_of(const JobSpec& spec, Uid owner) {
  std::uint64_t hash = std::to_underlying(owner);
  const auto mix = [&](std::uint64_t bits) { hash = (hash ^ bits ^ (hash >> 32)) * 0x9E3779B97F4A7C15U; };
  const auto mix_text = [&](std::string_view text) { mix(std::hash<std::string_view>()(text)); };
  const TaskGroup& group = spec.groups.front();
  for (const std::string* text :
       {&spec.name, &spec.queue, &spec.directory, &group.script, &group.placing.within})
    mix_text(*text);
  if (!group.command.words.empty()) mix_text(group.command.words.front());
  for (const std::int64_t number :
       {std::int64_t{spec.priority}, std::int64_t{group.nodes.value_or(0)}, group.gpus.count,
        group.cpus.value_or(MilliCpus{}).count, group.memory.value_or(Bytes{}).count,
        spec.time.value_or(0s).count(), spec.checkpoint.value_or(0s).count()})
    mix(number);
  return hash;
}

// An array has its spec to itself anyway. The scheduler tells jobs with inputs apart by theirs.
bool is_worth_sharing(const JobSpec& spec) {
  return !spec.array && !spec.is_of_pods() && spec.staging.inputs.empty();
}

}  // namespace

void SpecPool::give(Job& job, JobSpec spec) {
  constexpr std::size_t kFew = 1024;
  spec.env.share_with(last_environments_[job.owner.uid]);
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
  if (job.spec && *job.spec == spec) return;
  latest = job.spec = std::make_shared<const JobSpec>(std::move(spec));
}

}  // namespace muster
