#include "server/job_reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "model/text.h"
#include "os/clock.h"
#include "server/row_listing.h"

namespace muster::server {
namespace {

bool matches(const api::JobQuery& query, const Job& job) {
  const auto allows = [](std::string_view wanted, std::string_view actual) {
    return wanted.empty() || wanted == actual;
  };
  const std::string& text = query.search;
  return (job.name().contains(text) || job.owner.name.contains(text) || job.spec->queue.contains(text)) &&
         (query.state.empty() || std::ranges::count(query.state, job.state) > 0) &&
         allows(query.user, job.owner.name) && allows(query.queue, job.spec->queue) &&
         allows(query.name, job.name()) && query.array.value_or(job.submission()) == job.submission();
}

bool wants_ended(const api::JobQuery& query) {
  return query.all || query.array ||
         std::ranges::any_of(query.state, [](JobState state) { return is_final(state); });
}

struct Found {
  std::vector<JobPtr> jobs;
  api::JobPage page;
};

struct Ended {
  std::vector<Job> jobs;
  std::optional<JobId> gave_up_at;
};

// At least the query's limit, if there are as many. One who sees few of very many gets a shorter page, so
// that others have their turn.
Result<Ended> ended_in_sight(api::JobQuery query, const Sight& sight, store::Store& store) {
  constexpr int kAtOnce = 500;
  constexpr int kMostReads = 20;
  const int wanted = query.limit;
  if (!sight.is_unlimited) query.limit = std::max(wanted, kAtOnce);
  Ended found;
  for (int reads = 0; reads < kMostReads; ++reads) {
    Result<std::vector<Job>> some = store.ended_jobs(query);
    MUSTER_TRY(some);
    for (Job& job : *some) {
      query.after = job.id;
      if (sight.takes_in(job)) found.jobs.push_back(std::move(job));
    }
    if (std::ssize(*some) < query.limit || std::ssize(found.jobs) >= wanted) return found;
  }
  found.gave_up_at = query.after;
  return found;
}

using InOrder = std::map<JobId, JobPtr, std::function<bool(JobId, JobId)>>;

InOrder live_in_sight(const api::JobQuery& query, const Sight& sight,
                      const control::JobTable::Snapshot& live) {
  InOrder found([latest = query.latest](JobId a, JobId b) { return latest ? a > b : a < b; });
  const auto next = [&](JobId id) { return query.latest ? live.previous(id) : live.next(id); };
  const JobId from = query.latest && query.after == JobId{} ? JobId{UINT64_MAX} : query.after;
  for (JobPtr job = next(from); job && std::ssize(found) < query.limit; job = next(job->id)) {
    if (!job->ended() && matches(query, *job) && sight.takes_in(*job)) found.emplace(job->id, job);
  }
  return found;
}

Result<Found> page_of(api::JobQuery query, const Sight& sight, const control::JobTable::Snapshot& live,
                      store::Store& store) {
  const auto size = static_cast<std::size_t>(query.limit++);  // One more tells whether a page follows.
  InOrder found = live_in_sight(query, sight, live);
  Found result;
  if (wants_ended(query)) {
    Result<Ended> ended = ended_in_sight(query, sight, store);
    MUSTER_TRY(ended);
    // The store is read later than the snapshot was taken, so where both have a job, it knows better.
    for (Job& job : ended->jobs) {
      const JobId id = job.id;
      found[id] = std::make_shared<const Job>(std::move(job));
    }
    if (const std::optional<JobId>& last = ended->gave_up_at) {
      found.erase(found.upper_bound(*last), found.end());
      result.page.next = to_text(*last);
    }
  }

  for (const auto& [id, job] : found) {
    if (result.jobs.size() == size) {
      result.page.next = to_text(result.jobs.back()->id);
      break;
    }
    result.jobs.push_back(job);
    result.page.jobs.push_back(api::view_of(*job, std::nullopt));
  }
  return result;
}

}  // namespace

JobReader::JobReader(net::Loop& loop, const Engine& engine, store::Store lookups, store::Store listings)
    : engine_(engine), lookups_(std::move(lookups)), listings_(std::move(listings)), lister_(loop) {}

Result<JobPtr> JobReader::find(const JobRef& ref) {
  Result<JobPtr> record = find_record(ref.id, ref);
  if (!record || !ref.index) return record;

  const Job& array = **record;
  const Result<std::int64_t> position = element_position(array, *ref.index);
  MUSTER_TRY(position);
  if (array.array->has_made(*position)) return find_record(element_id(array, *position), ref);

  Job element = fresh_element(array, *position);
  if (array.cancelling || array.ended()) {
    element.state = JobState::kCancelled;
    element.end = array.end.value_or(os::now());
    element.message = array.message;
    element.cancelled_by = array.cancelled_by;
  }
  return std::make_shared<const Job>(std::move(element));
}

Result<JobPtr> JobReader::find_record(JobId id, const JobRef& asked) {
  if (JobPtr job = engine_.durable().find(id); job && !job->ended()) return job;
  const Instant oldest_kept = os::now() - engine_.cluster().config().keep_ended;
  JobPtr& recent = recent_[std::to_underlying(id) % recent_.size()];
  if (recent && recent->id == id && recent->end > oldest_kept) return recent;

  Result<std::optional<Job>> stored = lookups_.find_job(id);
  MUSTER_TRY(stored);
  if (std::optional<Job>& job = *stored) return recent = std::make_shared<const Job>(std::move(*job));
  if (lookups_.find_pipeline(id).value_or(nullptr) != nullptr) {
    return fail(ErrorCode::kNotFound, fmt::format("{} is a pipeline, and no job", to_text(id)),
                fmt::format("`muster pipeline show {}` has its jobs", to_text(id)));
  }
  return no_such_job(asked);
}

std::unexpected<Error> JobReader::no_such_job(const JobRef& ref) const {
  return fail(ErrorCode::kNotFound, fmt::format("there is no job {}", to_text(ref)),
              fmt::format("`muster jobs --all` lists them; those that have ended are kept for {}",
                          to_text(engine_.cluster().config().keep_ended)));
}

api::Job JobReader::view_of(const Job& job) const {
  api::Job view = api::view_of(job, engine_.cluster().reason(job, os::now()));
  view.expected_time = engine_.cluster().expected_time(job);
  return view;
}

void JobReader::list(api::JobQuery query, Sight sight,
                     std::move_only_function<void(const Result<std::string>&)> done) {
  auto explain_and_write = [this, done = std::move(done)](Result<Found> found) mutable {
    if (!found) {
      done(std::unexpected(found.error()));
      return;
    }
    const Instant now = os::now();
    for (std::size_t at = 0; at < found->jobs.size(); ++at) {
      found->page.jobs[at].reason = engine_.cluster().reason(*found->jobs[at], now);
      found->page.jobs[at].expected_time = engine_.cluster().expected_time(*found->jobs[at]);
    }
    lister_.run(
        [page = std::move(found->page)] {
          return Result<std::string>(format::to_json(page, format::JsonWriter::Style::kPublic));
        },
        std::move(done));
  };
  lister_.run([this, query = std::move(query), sight = std::move(sight),
               live = engine_.durable()] { return page_of(query, sight, live, listings_); },
              std::move(explain_and_write));
}

void JobReader::list_rows(api::RowQuery query, std::vector<JobPtr> named, Sight sight, Sight insight,
                          std::move_only_function<void(const Result<std::string>&)> done) {
  auto explain_and_write = [this, query, insight = std::move(insight),
                            done = std::move(done)](Result<std::vector<Listed>> found) mutable {
    if (!found) {
      done(std::unexpected(found.error()));
      return;
    }
    explain_listed(*found, engine_.cluster(), os::now());
    lister_.run([this, listed = std::move(*found), query = std::move(query),
                 insight = std::move(insight)] { return write_listed(listed, query, insight, listings_); },
                std::move(done));
  };
  lister_.run([this, query = std::move(query), named = std::move(named), sight = std::move(sight),
               live = engine_.durable()] { return find_listed(query, sight, named, live, listings_); },
              std::move(explain_and_write));
}

}  // namespace muster::server
