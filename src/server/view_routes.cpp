// What the console draws.
#include <fmt/core.h>

#include "os/clock.h"
#include "server/atlas.h"
#include "server/chronicle.h"
#include "server/job_access.h"
#include "server/meter.h"
#include "server/outlook.h"
#include "server/surveyor.h"

namespace muster::server {
namespace {

Result<> map(Services& services, const Call& call) {
  services.cartographer.survey(
      [call](const std::shared_ptr<const Atlas>& atlas) { call.reply_json(atlas->json()); });
  return {};
}

Result<> timeline(Services& services, const Call& call) {
  const Result<api::TimelineQuery> query = call.input<api::TimelineQuery>();
  MUSTER_TRY(query);
  MUSTER_TRY(check_queue(services, query->queue));
  if (query->ahead < 1min) return fail(ErrorCode::kInvalid, "ahead must be at least 1m");
  const control::Cluster& cluster = services.engine.cluster();
  std::map<JobId, std::optional<Instant>> reserved;
  for (const JobId job : cluster.promised()) reserved.emplace(job, cluster.reserved_start(job));
  auto counts = [sight = services.standing(call).sight(), user = query->user,
                 queues = queues_within(cluster.policy(), query->queue)](const Job& job) {
    return sight.takes_in(job) && (user.empty() || user == job.owner.name) &&
           (queues.empty() || queues.contains(job.spec->queue));
  };
  services.jobs.read_aside([jobs = services.engine.durable(), reserved = std::move(reserved),
                            counts = std::move(counts), now = os::now(), ahead = query->ahead](
                               store::Store&) { return timeline_of(jobs, reserved, counts, now, ahead); },
                           [call](const api::Timeline& found) { call.reply(found); });
  return {};
}

Result<api::History> history_of(const std::string& queue, Instant since,
                                std::vector<api::HistoryPoint> recent, store::Store& store) {
  constexpr std::size_t kMostStored = 600;
  const Result<std::vector<std::string>> stored =
      store.samples_of(queue, since - Chronicle::kStoredEvery, recent.front().at);
  MUSTER_TRY(stored);
  api::History history;
  for (std::size_t at = 0; at < stored->size(); at += (stored->size() / kMostStored) + 1) {
    if (const auto point = format::from_json<api::HistoryPoint>((*stored)[at]))
      history.points.push_back(*point);
  }
  std::vector<api::HistoryPoint>& points = history.points;
  points.insert(points.end(), recent.begin(), recent.end());
  // The last of those before the period still holds at its start.
  const auto inside =
      std::ranges::find_if(points, [&](const api::HistoryPoint& point) { return point.at > since; });
  if (inside != points.begin()) points.erase(points.begin(), inside - 1)->at = since;
  return history;
}

Result<> history(Services& services, const Call& call) {
  const Result<api::HistoryQuery> query = call.input<api::HistoryQuery>();
  MUSTER_TRY(query);
  MUSTER_TRY(check_queue(services, query->queue));
  services.jobs.read_aside(std::bind_front(history_of, query->queue, query->since.value_or(os::now() - 1h),
                                           services.chronicle.recent(query->queue)),
                           [call](const Result<api::History>& found) { call.reply(found); });
  return {};
}

std::vector<api::SpannedDomain> domains_of(const Attempt& attempt, const control::Cluster& cluster) {
  std::vector<api::SpannedDomain> domains;
  for (const std::string& level : cluster.levels()) {
    std::map<std::string, std::vector<int>, NameOrder> ranks;
    for (int rank = 0; const Task& task : attempt.tasks) {
      const NodePtr node = cluster.find_node(task.node);
      if (node && node->labels.contains(level)) ranks[node->labels.at(level)].push_back(rank);
      ++rank;
    }
    for (auto& [name, members] : ranks)
      domains.push_back({.level = level, .name = name, .ranks = std::move(members)});
  }
  return domains;
}

Result<> gauges(Services& services, const Call& call) {
  const Result<JobPtr> found = subject_of(services, call);
  MUSTER_TRY(found);
  const Result<api::GaugeQuery> query = call.input<api::GaugeQuery>();
  MUSTER_TRY(query);
  const Job& job = **found;
  const int attempt = query->attempt.value_or(static_cast<int>(job.attempts.size()));
  if (attempt < 1 || attempt > std::ssize(job.attempts))
    return fail(ErrorCode::kNotFound, fmt::format("job {} has had no such attempt", to_text(job.ref())));
  const Result<std::vector<std::string>> stored = services.jobs.store().charts_of(job.id, attempt);
  MUSTER_TRY(stored);
  api::Gauges view{.points = services.meter.points_of(job.id, attempt)};
  for (const std::string& chart : *stored)
    std::ranges::copy(format::from_json<api::Gauges>(chart).value_or(api::Gauges{}).points,
                      std::back_inserter(view.points));
  std::ranges::sort(view.points, {}, &api::GaugePoint::at);
  view.domains = domains_of(job.attempts[attempt - 1], services.engine.cluster());
  call.reply(view);
  return {};
}

}  // namespace

std::vector<Route> view_routes() {
  return {
      {.method = "GET",
       .path = "/v1/map",
       .name = "getMap",
       .summary = "Every GPU with its place, queue, load and health.",
       .output = form<api::Map>(),
       .handle = map},
      {.method = "GET",
       .path = "/v1/timeline",
       .name = "getTimeline",
       .summary = "The jobs that run or have room reserved, into the future.",
       .input = form<api::TimelineQuery>(),
       .output = form<api::Timeline>(),
       .handle = timeline},
      {.method = "GET",
       .path = "/v1/history",
       .name = "getHistory",
       .summary = "A queue's or the cluster's GPUs over time.",
       .input = form<api::HistoryQuery>(),
       .output = form<api::History>(),
       .handle = history},
      {.method = "GET",
       .path = "/v1/jobs/{job}/gauges",
       .name = "getGauges",
       .summary = "How busy an attempt's GPUs and their links have been, and the domains that it spans.",
       .input = form<api::GaugeQuery>(),
       .output = form<api::Gauges>(),
       .handle = gauges,
       .crosses_clusters = true},
  };
}

}  // namespace muster::server
