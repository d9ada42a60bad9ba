#include "server/row_listing.h"

#include <fmt/core.h>

#include <algorithm>

#include "format/ranges.h"
#include "model/limits.h"
#include "model/prefetch.h"
#include "server/job_row.h"

namespace muster::server {
namespace {

using Snapshot = control::JobTable::Snapshot;

bool allows(const auto& wanted, const auto& actual) {
  return wanted.empty() || std::ranges::count(wanted, actual) > 0;
}
bool is_wanted(const api::RowQuery& query, const Job& job) {
  return allows(query.users, job.owner.name) && allows(query.names, job.name());
}

// Each pointer is followed only when what holds it has had time to arrive.
void prefetch_after(const Listed& current, std::span<const Listed> all) {
  const std::span<const Listed> rest = all.subspan(&current - all.data());
  if (rest.size() <= 12) return;
  prefetch(rest[12].job.get());
  prefetch(rest[8].job->spec.get());
  const JobSpec& near = *rest[4].job->spec;
  prefetch(near.groups.data());
  if (!near.notes.empty()) prefetch(&*near.notes.begin());
}

JobId last_id_of(const Job& job) { return job.array ? element_id(job, job.spec->array->size() - 1) : job.id; }

// By id. The store is read after the snapshot was taken, so where both have a job, it knows better.
Result<std::vector<JobPtr>> matching_jobs(const api::RowQuery& query, std::span<const JobPtr> named,
                                          const Snapshot& live, store::Store& store) {
  std::vector<JobPtr> ended;
  std::vector<JobPtr> found;
  const auto take_ended = [&](Result<std::vector<Job>> jobs) -> Result<> {
    MUSTER_TRY(jobs);
    for (Job& job : *jobs) ended.push_back(std::make_shared<const Job>(std::move(job)));
    if (ended.size() <= limits::kListedJobs) return {};
    return fail(ErrorCode::kTooLarge, fmt::format("a listing may have up to {} jobs", limits::kListedJobs),
                "name fewer arrays");
  };
  const auto take_live = [&](JobId after, JobId last) {
    for (JobPtr job = live.next(after); job && job->id <= last; job = live.next(found.back()->id))
      found.push_back(std::move(job));
  };
  for (const JobPtr& job : named) {
    found.push_back(job);
    if (!job->array) continue;
    take_live(job->id, last_id_of(*job));
    MUSTER_TRY(take_ended(store.ended_among(element_id(*job, 0), last_id_of(*job))));
  }
  if (query.jobs.empty()) {
    take_live({}, JobId{UINT64_MAX});
    if (query.ended_since)
      MUSTER_TRY(
          take_ended(store.ended_since(*query.ended_since, query.users.size() == 1 ? query.users[0] : "")));
  }
  if (!ended.empty() || named.size() > 1) {
    found.insert(found.begin(), ended.begin(), ended.end());
    std::ranges::sort(found, {}, [](const JobPtr& job) { return std::pair(job->id, !job->ended()); });
    found.erase(std::ranges::unique(found, {}, &Job::id).begin(), found.end());
  }
  return found;
}

// Nothing tells it from the elements that are yet to be made.
bool is_fresh(const Job& element) {
  return element.state == JobState::kPending && element.attempts.empty() && !element.hold &&
         element.waiting_for.empty() && !element.unmet;
}

// The indices at the positions that are yet to be made, and at `fresh`. O(ranges and elements made early).
ArraySpec unstarted_indices(const Job& array, const std::set<std::int64_t>& fresh) {
  const ArraySpec& all = *array.spec->array;
  const ArrayProgress& progress = *array.array;
  std::vector<std::pair<std::int64_t, std::int64_t>> runs;  // Of positions, half-open.
  const auto add = [&](std::int64_t from, std::int64_t to) {
    if (from >= to) return;
    if (runs.empty() || runs.back().second != from) runs.emplace_back(from, to);
    runs.back().second = to;
  };
  for (const std::int64_t position : fresh) add(position, std::min(position + 1, progress.next_position));
  std::int64_t from = progress.next_position;
  for (const std::int64_t position : progress.made_early) {
    if (!fresh.contains(position)) add(std::exchange(from, position + 1), position);
  }
  add(from, all.size());

  ArraySpec indices{.most_running = all.most_running};
  auto run = runs.begin();
  for (std::int64_t start = 0; const IndexRange& range : all.ranges) {
    const std::int64_t end = start + range.size();
    for (; run != runs.end() && run->first < end; ++run) {
      indices.ranges.push_back({.first = range.first + ((std::max(run->first, start) - start) * range.step),
                                .last = range.first + ((std::min(run->second, end) - 1 - start) * range.step),
                                .step = range.step});
      if (run->second > end) break;
    }
    start = end;
  }
  return indices;
}

// Takes the fresh elements out of `following`, which begins with the array's elements.
std::optional<Listed> unstarted_of(const Job& array, std::span<JobPtr> following) {
  std::set<std::int64_t> fresh;
  for (JobPtr& job : following) {
    if (job->submission() != array.id) break;
    if (!is_fresh(*job)) continue;
    fresh.insert(
        static_cast<std::int64_t>(std::to_underlying(job->id) - std::to_underlying(element_id(array, 0))));
    job.reset();
  }
  const ArraySpec indices = unstarted_indices(array, fresh);
  if (indices.ranges.empty()) return std::nullopt;
  Job first = fresh_element(array, element_position(array, indices.ranges.front().first).value());
  first.waiting_for = array.waiting_for;
  first.unmet = array.unmet;
  first.not_before = array.not_before;
  if (array.cancelling || array.ended()) {
    first.state = JobState::kCancelled;
    first.end = array.end;
    first.cancelled_by = array.cancelled_by;
  }
  return Listed{.job = std::make_shared<const Job>(std::move(first)), .indices = format::array_text(indices)};
}

}  // namespace

Result<std::vector<Listed>> find_listed(const api::RowQuery& query, const Sight& sight,
                                        std::span<const JobPtr> named, const Snapshot& live,
                                        store::Store& store) {
  Result<std::vector<JobPtr>> jobs = matching_jobs(query, named, live, store);
  MUSTER_TRY(jobs);
  const bool wants_ended = !query.jobs.empty() || query.ended_since;
  std::vector<Listed> listed;
  listed.reserve(jobs->size());
  for (auto job = jobs->begin(); job != jobs->end(); ++job) {
    if (!*job || !is_wanted(query, **job) || !sight.takes_in(**job)) continue;
    std::optional<Listed> entry =
        (*job)->array ? unstarted_of(**job, {job + 1, jobs->end()}) : Listed{.job = std::move(*job)};
    if (entry && allows(query.states, entry->job->state) && (wants_ended || !entry->job->ended()))
      listed.push_back(std::move(*entry));
  }
  return listed;
}

void explain_listed(std::span<Listed> listed, const control::Cluster& cluster, Instant now) {
  for (Listed& each : listed) {
    prefetch_after(each, listed);
    const std::optional<Reason> reason = cluster.reason(*each.job, now);
    if (!reason) continue;
    each.reason = reason->code;
    each.detail = reason->detail;
    each.reserved_start = cluster.reserved_start(each.job->id);
  }
}

Result<std::string> write_listed(std::span<const Listed> listed, const api::RowQuery& query,
                                 const Sight& insight, store::Store& store) {
  JobRows rows(insight);
  for (const Listed& each : listed) {
    prefetch_after(each, listed);
    const Job& job = *each.job;
    const auto attempts = static_cast<int>(job.attempts.size());
    Result<std::vector<EndedStep>> steps;
    if (query.steps && attempts > 0) steps = store.ended_steps(job.id);
    MUSTER_TRY(steps);
    const bool waits_again = job.state == JobState::kPending ||
                             (attempts > 0 && job.attempts.back().outcome == Outcome::kRequeued);
    const bool shows_no_attempt = attempts == 0 || waits_again;
    const int first = query.attempts ? 1 : attempts + static_cast<int>(shows_no_attempt);
    for (int attempt = first; attempt <= attempts; ++attempt) {
      rows.add_attempt(job, attempt, /*is_latest=*/attempt == attempts && !shows_no_attempt);
      if (query.steps) rows.add_steps(job, attempt, *steps);
    }
    if (shows_no_attempt) rows.add_unstarted(each);
  }
  return rows.take();
}

}  // namespace muster::server
