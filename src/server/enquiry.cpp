#include "server/enquiry.h"

#include <fmt/core.h>

#include "model/text.h"
#include "os/clock.h"

namespace muster::server {

Result<Enquiry> enquiry_for(const Services& services, std::optional<Instant> since,
                            std::optional<Instant> until) {
  const Instant now = os::now();
  Enquiry enquiry{.period = {.until = std::min(until.value_or(now), now)},
                  .live = services.engine.durable(),
                  .first_ever = services.engine.cluster().config().first_job_id};
  enquiry.period.since = since.value_or(enquiry.period.until - (24h * 7));
  if (enquiry.period.length() < 1s)
    return fail(ErrorCode::kInvalid,
                "the period must begin before it ends, and before now, by at least a second");
  const Duration kept = services.engine.cluster().config().keep_ended;
  if (enquiry.period.until <= now - kept)
    return fail(ErrorCode::kInvalid,
                fmt::format("that period is beyond the {} for which ended jobs are kept", to_text(kept)),
                "`keep_ended` in the configuration says for how long");
  // A minute of slack, since "30d ago" was worked out a moment before.
  if (enquiry.period.since < now - kept - 1min)
    enquiry.notes.push_back(
        fmt::format("the period was cut to the {} for which ended jobs are kept", to_text(kept)));
  enquiry.period.since = std::max(enquiry.period.since, now - kept);
  return enquiry;
}

Result<std::vector<sim::PastJob>> read_past(Enquiry& enquiry, store::Store& store,
                                            const Reports::IsWanted& is_wanted) {
  constexpr int kPage = 2000;
  sim::PastBuilder past(enquiry.period, enquiry.keeps_whole_jobs);
  const auto add = [&](const JobPtr& job) {
    if (job->submit >= enquiry.period.until) return;
    past.add(job, enquiry.counts(*job));
    if (job->id == enquiry.first_ever) enquiry.period.since = std::max(enquiry.period.since, job->submit);
  };
  for (JobPtr job = enquiry.live.next({}); job && past.size() <= enquiry.most_jobs;
       job = enquiry.live.next(job->id)) {
    if (!job->ended()) add(job);
  }
  std::pair last(enquiry.period.since, JobId{0});
  for (bool is_full = true; is_full && past.size() <= enquiry.most_jobs;) {
    if (!is_wanted()) return fail(ErrorCode::kUnavailable, "the report was given up");
    Result<std::vector<Job>> page = store.ended_after(last.first, last.second, kPage);
    MUSTER_TRY(page);
    is_full = page->size() == kPage;
    for (Job& job : *page) {
      last = {job.end.value(), job.id};
      // It may have ended since the snapshot.
      if (const JobPtr then = enquiry.live.find(job.id); !then || then->ended())
        add(std::make_shared<const Job>(std::move(job)));
    }
  }
  if (past.size() > enquiry.most_jobs)
    return fail(ErrorCode::kTooLarge, fmt::format("that period has more than {} jobs", enquiry.most_jobs),
                "ask for a shorter one");
  return std::move(past).finish();
}

}  // namespace muster::server
