#include "model/ledger.h"

#include <algorithm>

#include "model/goodput.h"

namespace muster {

std::vector<Holding> holdings_of(const Attempt& attempt) {
  std::vector<Holding> all;
  for (const Task& task : attempt.tasks) {
    const std::optional<Instant> until = task.is_freed ? std::optional(task.end->at) : std::nullopt;
    auto same = std::ranges::find_if(all, [&](const Holding& each) {
      return each.until == until && each.gpu_type == task.gpu_type && each.pool == task.pool;
    });
    if (same == all.end())
      same = all.insert(same, {.gpu_type = task.gpu_type, .pool = task.pool, .until = until});
    same->gpus = same->gpus + task.gpu_amount();
    same->cpus = same->cpus + task.cpus;
  }
  return all;
}

LedgerEntry entry_for(const Job& job, const Attempt& attempt, LedgerEntry::Kind kind) {
  const bool is_on_record = !attempt.queue_path.empty();
  return {.kind = kind,
          .job = job.id,
          .user = job.owner.name,
          .queue = is_on_record ? attempt.queue_path : job.spec->queue,
          .project = is_on_record ? attempt.project : job.spec->project};
}

std::vector<LedgerEntry> entries_of(const Job& job, const Attempt& attempt, Instant now) {
  using enum LedgerEntry::Kind;
  const bool is_fault = attempt.outcome == Outcome::kNodeFailed;
  const Duration lost = is_fault || is_displacement(attempt.outcome) ? time_lost(job, attempt) : 0s;
  std::vector<LedgerEntry> entries;
  for (Holding& holding : holdings_of(attempt)) {
    LedgerEntry entry = entry_for(job, attempt, kHeld);
    entry.start = attempt.start;
    entry.end = holding.until.value_or(attempt.end.value_or(std::max(now, attempt.start)));
    entry.gpu_type = std::move(holding.gpu_type);
    entry.pool = std::move(holding.pool);
    entry.micro_gpus = holding.gpus.count * 1000;
    entry.cpus = holding.cpus;
    entries.push_back(entry);
    if (lost <= 0s || holding.until || holding.gpus == MilliGpus{0}) continue;
    // It is the last of its work that a job loses.
    entry.kind = is_fault ? kLostToFault : kLostToPreemption;
    entry.start = entry.end - lost;
    entry.cpus = {};
    entries.push_back(std::move(entry));
  }
  return entries;
}

}  // namespace muster
