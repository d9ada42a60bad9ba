// Questions to the cluster's history.
#include <fmt/core.h>

#include "control/spending.h"
#include "format/slurm_topology.h"
#include "model/text.h"
#include "os/clock.h"
#include "server/reports.h"
#include "server/routes.h"
#include "sim/capacity.h"
#include "sim/stand_ins.h"
#include "sim/whatif.h"

namespace muster::server {
namespace {

// Which jobs a report is about. It stands alone, so any thread may use it.
struct Enquiry {
  sim::Period period;
  control::JobTable::Snapshot live;
  JobId first_ever{};
  std::function<bool(const Job&)> counts = [](const Job&) { return true; };
  bool keeps_whole_jobs = false;
  std::size_t most_jobs = limits::kListedJobs;
  std::vector<std::string> notes;
};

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

// Also moves the start of the period up to the cluster's first job, if that is later.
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

template <class Report>
std::string json_with_notes(Report report, const Enquiry& enquiry) {
  report.notes.insert(report.notes.begin(), enquiry.notes.begin(), enquiry.notes.end());
  return format::to_json(report, format::JsonWriter::Style::kPublic);
}

Result<> capacity(Services& services, const Call& call) {
  const Result<api::CapacityQuery> query = call.input<api::CapacityQuery>();
  MUSTER_TRY(query);
  Result<Enquiry> enquiry = enquiry_for(services, query->since, query->until);
  MUSTER_TRY(enquiry);
  MUSTER_TRY(check_queue(services, query->queue));
  std::set<std::string> queues = queues_within(services.engine.cluster().policy(), query->queue);
  Sight sight = services.standing(call).sight();
  if (!sight.is_unlimited) enquiry->notes.emplace_back("this is only of the jobs that you may see");
  enquiry->counts = [sight = std::move(sight), queues = std::move(queues)](const Job& job) {
    return sight.takes_in(job) && (queues.empty() || queues.contains(job.spec->queue));
  };
  return services.reports.run(
      call,
      [enquiry = std::move(*enquiry), nodes = services.engine.cluster().all_nodes()](
          store::Store& store, const Reports::IsWanted& is_wanted) mutable -> Result<std::string> {
        const Result<std::vector<sim::PastJob>> jobs = read_past(enquiry, store, is_wanted);
        MUSTER_TRY(jobs);
        api::Capacity report = sim::capacity_of(*jobs, enquiry.period);
        for (const NodePtr& node : nodes) {
          if (!node->is_in(Machine::Phase::kOff)) report.gpus = report.gpus + node->hardware.gpus;
        }
        return json_with_notes(std::move(report), enquiry);
      });
}

Result<Config> other_config(const api::WhatIfRequest& request, const Config& present,
                            std::span<const NodePtr> nodes) {
  const auto read = [&](const std::string& name) -> Result<std::string> {
    if (request.files.contains(name)) return request.files.at(name);
    return fail(ErrorCode::kInvalid, in_quotes(name) + " is not among the `files` of the request");
  };
  Result<Config> given = request.config.empty() ? present : format::load_config(request.config, read);
  MUSTER_TRY(given);
  Result<Config> other = sim::with_all_nodes(std::move(*given), present, nodes);
  MUSTER_TRY(other);
  MUSTER_TRY(sim::resize(*other, request));
  return other;
}

// So that its budgets stand at the start of a replay as they would have.
Result<> carry_spending_over(Config& config, Instant since, const control::JobTable::Snapshot& live,
                             store::Store& store) {
  if (config.budgets.empty()) return {};
  control::SpendingBook book;
  const auto add = [&](const LedgerEntry& entry) -> Result<> {
    if (entry.kind != LedgerEntry::Kind::kHeld) return {};
    book.add(entry.queue, entry.user,
             {.gpu_type = entry.gpu_type,
              .pool = entry.pool,
              .gpus = {entry.micro_gpus / 1000},
              .cpus = entry.cpus},
             entry.start, std::min(entry.end, since), since);
    return {};
  };
  for (JobPtr job = live.next({}); job; job = live.next(job->id)) {
    if (job->live_attempt() == nullptr) continue;
    for (const LedgerEntry& entry : entries_of(*job, *job->live_attempt(), since)) MUSTER_TRY(add(entry));
  }
  MUSTER_TRY(store.read_ledger(std::min(term_start(Term::kYear, since), term_start(Term::kWeek, since)),
                               since, add));
  config.calendar_offset = since.time_since_epoch();
  config.past_spending = book.all(since);
  return {};
}

// A replay knows beforehand what the grid did, as far as that is on record.
Result<> carry_grid_over(Config& config, sim::Period period, store::Store& store) {
  for (const Optimize aim : {Optimize::kCarbon, Optimize::kCost}) {
    GridSource& source = config.source_of(aim);
    if (source.empty()) continue;
    const Result<Series> values = store.grid_values(aim, period.since, period.until + limits::kForecastAhead);
    MUSTER_TRY(values);
    if (!values->empty()) source.fixed = values->shifted(-period.since.time_since_epoch());
  }
  return {};
}

Result<> what_if(Services& services, const Call& call) {
  constexpr std::size_t kReplayedJobs = 250'000;
  Result<api::WhatIfRequest> request = call.input<api::WhatIfRequest>();
  MUSTER_TRY(request);
  Result<Enquiry> enquiry = enquiry_for(services, request->since, request->until);
  MUSTER_TRY(enquiry);
  enquiry->keeps_whole_jobs = true;
  enquiry->most_jobs = kReplayedJobs;
  const control::Cluster& cluster = services.engine.cluster();
  return services.replays.run(
      call,
      [enquiry = std::move(*enquiry), request = std::move(*request), present = cluster.config(),
       nodes = cluster.all_nodes()](store::Store& store,
                                    const Reports::IsWanted& is_wanted) mutable -> Result<std::string> {
        Result<Config> same = other_config({}, present, nodes);
        MUSTER_TRY(same);
        Result<Config> other = other_config(request, present, nodes);
        MUSTER_TRY(other);
        Result<std::vector<sim::PastJob>> jobs = read_past(enquiry, store, is_wanted);
        MUSTER_TRY(jobs);
        for (Config* config : {&*same, &*other}) {
          MUSTER_TRY(carry_spending_over(*config, enquiry.period.since, enquiry.live, store));
          MUSTER_TRY(carry_grid_over(*config, enquiry.period, store));
        }
        Result<api::WhatIf> report =
            sim::what_if(std::move(*jobs), enquiry.period, std::move(*same), std::move(*other),
                         [&](std::size_t, std::size_t) { return is_wanted(); });
        MUSTER_TRY(report);
        return json_with_notes(std::move(*report), enquiry);
      });
}

}  // namespace

std::vector<Route> planning_routes() {
  return {
      {.method = "GET",
       .path = "/v1/capacity",
       .name = "getCapacity",
       .summary = "Measure arrivals, times and numbers of jobs in a period, beside Little's law.",
       .input = form<api::CapacityQuery>(),
       .output = form<api::Capacity>(),
       .handle = capacity},
      {.method = "POST",
       .path = "/v1/whatif",
       .name = "replayHistory",
       .summary = "Replay a period under another configuration, or with other nodes. It may take minutes.",
       .least = Role::kOperator,
       .has_private_input = true,
       .input = form<api::WhatIfRequest>(),
       .output = form<api::WhatIf>(),
       .handle = what_if},
  };
}

}  // namespace muster::server
