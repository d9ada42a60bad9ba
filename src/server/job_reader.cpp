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
  const auto allows = [](const std::string& wanted, const std::string& actual) {
    return wanted.empty() || wanted == actual;
  };
  return (query.state.empty() || std::ranges::count(query.state, job.state) > 0) &&
         allows(query.user, job.owner.name) && allows(query.queue, job.spec->queue) &&
         allows(query.name, job.spec->name) && query.array.value_or(job.submission()) == job.submission();
}

bool wants_ended(const api::JobQuery& query) {
  return query.all || query.array ||
         std::ranges::any_of(query.state, [](JobState state) { return is_final(state); });
}

struct Found {
  std::vector<JobPtr> jobs;
  api::JobPage page;
};

Result<Found> page_of(api::JobQuery query, const control::JobTable::Snapshot& live, store::Store& store) {
  const auto size = static_cast<std::size_t>(query.limit++);  // One more tells whether a page follows.
  std::map<JobId, JobPtr> found;
  for (JobPtr job = live.next(query.after); job && found.size() <= size; job = live.next(job->id)) {
    if (!job->ended() && matches(query, *job)) found.emplace(job->id, job);
  }
  if (wants_ended(query)) {
    Result<std::vector<Job>> ended = store.ended_jobs(query);
    MUSTER_TRY(ended);
    // The store is read later than the snapshot was taken, so where both have a job, it knows better.
    for (Job& job : *ended) {
      const JobId id = job.id;
      found[id] = std::make_shared<const Job>(std::move(job));
    }
  }

  Found result;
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
  return fail(ErrorCode::kNotFound, fmt::format("there is no job {}", to_text(asked)),
              fmt::format("`muster jobs --all` lists them; those that have ended are kept for {}",
                          to_text(engine_.cluster().config().keep_ended)));
}

api::Job JobReader::view_of(const Job& job) const {
  api::Job view = api::view_of(job, engine_.cluster().reason(job, os::now()));
  view.expected_time = engine_.cluster().expected_time(job);
  return view;
}

void JobReader::list(api::JobQuery query, std::move_only_function<void(const Result<std::string>&)> done) {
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
  lister_.run(
      [this, query = std::move(query), live = engine_.durable()] { return page_of(query, live, listings_); },
      std::move(explain_and_write));
}

void JobReader::list_rows(api::RowQuery query, std::vector<JobPtr> named, control::Actor reader,
                          std::move_only_function<void(const Result<std::string>&)> done) {
  auto explain_and_write = [this, query, reader = std::move(reader),
                            done = std::move(done)](Result<std::vector<Listed>> found) mutable {
    if (!found) {
      done(std::unexpected(found.error()));
      return;
    }
    explain_listed(*found, engine_.cluster(), os::now());
    lister_.run([this, listed = std::move(*found), query = std::move(query),
                 reader = std::move(reader)] { return write_listed(listed, query, reader, listings_); },
                std::move(done));
  };
  lister_.run([this, query = std::move(query), named = std::move(named),
               live = engine_.durable()] { return find_listed(query, named, live, listings_); },
              std::move(explain_and_write));
}

}  // namespace muster::server
