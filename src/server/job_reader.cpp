#include "server/job_reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "model/text.h"
#include "os/clock.h"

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

Result<api::JobPage> page_of(api::JobQuery query, const control::Snapshot& live, store::Store& store) {
  const auto size = static_cast<std::size_t>(query.limit++);  // One more tells whether a page follows.
  std::map<JobId, JobPtr> found;
  for (JobPtr job = live.jobs.next(query.after); job && found.size() <= size; job = live.jobs.next(job->id)) {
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

  api::JobPage page;
  const Instant now = os::now();
  for (const auto& [id, job] : found) {
    if (page.jobs.size() == size) {
      page.next = to_text(page.jobs.back().id);
      break;
    }
    page.jobs.push_back(api::view_of(*job, live.reason(*job, now)));
  }
  return page;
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
  }
  return std::make_shared<const Job>(std::move(element));
}

Result<JobPtr> JobReader::find_record(JobId id, const JobRef& asked) {
  if (JobPtr job = engine_.durable()->jobs.find(id); job && !job->ended()) return job;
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
  return api::view_of(job, engine_.durable()->reason(job, os::now()));
}

void JobReader::list(api::JobQuery query, std::move_only_function<void(const Result<std::string>&)> done) {
  lister_.run(
      [this, query = std::move(query), live = engine_.durable()]() -> Result<std::string> {
        const Result<api::JobPage> page = page_of(query, *live, listings_);
        MUSTER_TRY(page);
        return format::to_json(*page, format::JsonWriter::Style::kPublic);
      },
      std::move(done));
}

}  // namespace muster::server
